#pragma OPENCL EXTENSION cl_khr_fp64 : enable

static double normal(double x) {
    double k = 1.0 / (1.0 + 0.2316419 * fabs(x));
    double series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937
        + k * (-1.821255978 + k * 1.330274429))));
    double tail = 0.3989422804014327 * exp(-0.5 * x * x) * series;
    return x > 0.0 ? 1.0 - tail : tail;
}

kernel void options(global double *parity, global const double *prices, uint terms) {
    double price = prices[get_global_id(0)], sum = 0.0;
    for (uint term = 1; term <= terms; term++) {
        double years = term * price / 400.0, strike = 90.0 + term;
        double spread = 0.3 * sqrt(years), discounted = strike * exp(-0.02 * years);
        double d1 = (log(price / strike) + 0.065 * years) / spread, d2 = d1 - spread;
        double call = price * normal(d1) - discounted * normal(d2);
        double put = discounted * normal(-d2) - price * normal(-d1);
        sum += (call - put + discounted) / price;
    }
    parity[get_global_id(0)] = sum;
}
