//! Loops that apply an operation to every channel, in place.
//!
//! They take slices and are never inlined, so each operation is compiled and vectorised once, and
//! not once for every execution size.

#[inline(never)]
pub fn unary<T: Copy>(a: &mut [T], op: impl Fn(T) -> T) {
    for a in a {
        *a = op(*a);
    }
}

#[inline(never)]
pub fn binary<T: Copy>(a: &mut [T], b: &[T], op: impl Fn(T, T) -> T) {
    let b = &b[..a.len()];
    for i in 0..a.len() {
        a[i] = op(a[i], b[i]);
    }
}

#[inline(never)]
pub fn ternary<T: Copy>(a: &mut [T], b: &[T], c: &[T], op: impl Fn(T, T, T) -> T) {
    let b = &b[..a.len()];
    let c = &c[..a.len()];
    for i in 0..a.len() {
        a[i] = op(a[i], b[i], c[i]);
    }
}
