// Program-scope variables that whole_driver.c reads and writes from the host.

global int counter = 5;

kernel void count(global int *data) {
    if (get_global_id(0) == 0) data[0] = counter++;
}
