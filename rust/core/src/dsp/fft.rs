//! The FFT of as many real frames as a vector has lanes.
//!
//! N real samples are read as N/2 complex ones, transformed in place by radix-4 decimation in frequency, and
//! untangled into the N/2 + 1 bins of the real transform.

use std::f64::consts::TAU;

use crate::simd::{Lanes, Pair};

/// A real and an imaginary part.
type Complex<S> = Pair<S>;

pub(super) struct Fft {
    /// exp(-2 pi i k / N) for k < N.
    twiddles: Vec<[f32; 2]>,
    /// Where the complex transform leaves each of its bins.
    places: Vec<u32>,
}

#[inline(always)]
fn add<S: Lanes>(simd: S, a: Complex<S>, b: Complex<S>) -> Complex<S> {
    [simd.add_f32s(a[0], b[0]), simd.add_f32s(a[1], b[1])]
}

#[inline(always)]
fn sub<S: Lanes>(simd: S, a: Complex<S>, b: Complex<S>) -> Complex<S> {
    [simd.sub_f32s(a[0], b[0]), simd.sub_f32s(a[1], b[1])]
}

#[inline(always)]
fn rotate<S: Lanes>(simd: S, [re, im]: Complex<S>, [cos, sin]: [f32; 2]) -> Complex<S> {
    let (cos, sin) = (simd.splat_f32s(cos), simd.splat_f32s(sin));
    [
        simd.negate_mul_add_e_f32s(im, sin, simd.mul_f32s(re, cos)),
        simd.mul_add_e_f32s(re, sin, simd.mul_f32s(im, cos)),
    ]
}

/// The four-point transform, in bit-reversed order: bins 0, 2, 1, 3.
#[inline(always)]
fn butterfly<S: Lanes>(simd: S, [a, b, c, d]: [Complex<S>; 4]) -> [Complex<S>; 4] {
    let (even, odd, near, far) = (add(simd, a, c), add(simd, b, d), sub(simd, a, c), sub(simd, b, d));
    [
        add(simd, even, odd),
        sub(simd, even, odd),
        [simd.add_f32s(near[0], far[1]), simd.sub_f32s(near[1], far[0])],
        [simd.sub_f32s(near[0], far[1]), simd.add_f32s(near[1], far[0])],
    ]
}

impl Fft {
    /// The smallest transform that holds `length` samples.
    pub fn new(length: usize) -> Self {
        let size = length.next_power_of_two().max(4);
        let angles = (0..size).map(|k| -TAU * k as f64 / size as f64);
        let unused_bits = u32::BITS - (size / 2).ilog2();
        Self {
            twiddles: angles.map(|angle| [angle.cos() as f32, angle.sin() as f32]).collect(),
            places: (0..size as u32 / 2).map(|k| k.reverse_bits() >> unused_bits).collect(),
        }
    }

    pub fn size(&self) -> usize {
        self.twiddles.len()
    }

    pub fn bins(&self) -> usize {
        self.size() / 2 + 1
    }

    /// The complex transform of N/2 points, left in bit-reversed order.
    #[inline(always)]
    fn transform<S: Lanes>(&self, simd: S, points: &mut [Complex<S>]) {
        let mut span = points.len();
        while span > 4 {
            let (quarter, step) = (span / 4, self.size() / span);
            for group in points.chunks_exact_mut(span) {
                let (a, rest) = group.split_at_mut(quarter);
                let (b, rest) = rest.split_at_mut(quarter);
                let (c, d) = rest.split_at_mut(quarter);
                for (j, ((a, b), (c, d))) in a.iter_mut().zip(b).zip(c.iter_mut().zip(d)).enumerate() {
                    let bins = butterfly(simd, [*a, *b, *c, *d]);
                    *a = bins[0];
                    *b = rotate(simd, bins[1], self.twiddles[2 * j * step]);
                    *c = rotate(simd, bins[2], self.twiddles[j * step]);
                    *d = rotate(simd, bins[3], self.twiddles[3 * j * step]);
                }
            }
            span = quarter;
        }
        if span == 4 {
            for group in points.as_chunks_mut().0 {
                *group = butterfly(simd, *group);
            }
        } else {
            for [a, b] in points.as_chunks_mut().0 {
                (*a, *b) = (add(simd, *a, *b), sub(simd, *a, *b));
            }
        }
    }

    /// Calls `emit(k, 2 X[k])` for every bin of the real transform of `samples`, which it overwrites.
    #[inline(always)]
    fn forward<S: Lanes>(&self, simd: S, samples: &mut [S::f32s], mut emit: impl FnMut(usize, Complex<S>)) {
        let points = samples.as_chunks_mut().0;
        self.transform(simd, points);
        let half = self.places.len();
        for k in 0..=half / 2 {
            let (a, b) =
                (points[self.places[k] as usize], points[self.places[(half - k) & (half - 1)] as usize]);
            let even = [simd.add_f32s(a[0], b[0]), simd.sub_f32s(a[1], b[1])];
            let odd = rotate(simd, [simd.add_f32s(a[1], b[1]), simd.sub_f32s(b[0], a[0])], self.twiddles[k]);
            emit(k, add(simd, even, odd));
            emit(half - k, [simd.sub_f32s(even[0], odd[0]), simd.sub_f32s(odd[1], even[1])]);
        }
    }

    /// Writes twice the Hartley transform, Re X[k] - Im X[k], which is its own inverse up to a factor of N.
    #[inline(always)]
    pub fn hartley<S: Lanes>(&self, simd: S, samples: &mut [S::f32s], spectrum: &mut [S::f32s]) {
        let size = self.size();
        self.forward(
            simd,
            samples,
            #[inline(always)]
            |k, [re, im]| {
                spectrum[(size - k) & (size - 1)] = simd.add_f32s(re, im);
                spectrum[k] = simd.sub_f32s(re, im);
            },
        );
    }

    /// Writes 4 |X[k]|^2 for every bin. Callers halve their window to cancel the factor.
    #[inline(always)]
    pub fn power<S: Lanes>(&self, simd: S, samples: &mut [S::f32s], power: &mut [S::f32s]) {
        self.forward(
            simd,
            samples,
            #[inline(always)]
            |k, [re, im]| power[k] = simd.mul_add_e_f32s(re, re, simd.mul_f32s(im, im)),
        );
    }
}
