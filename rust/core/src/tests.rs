//! Every kernel against plain `f64`, on every instruction set here and on the 16-lane shapes of AVX-512.

use std::f64::consts::TAU;

use fastrand::Rng;
use ndarray::{Array1, Array2, Axis, s};

use crate::dsp::{Extractor, Feature, Framing, MelOptions, MelStyle, NoiseAnalyser, Window};
use crate::gmm::Gmm;
use crate::kmeans::{Init, Stop, kmeans};
use crate::nn::Dense;
use crate::simd::{Lanes, dispatch, math, transpose};
use crate::{Frames, Isa, vectors};

mod networks;

/// Rows, dimensions and components: below, at and above the edges of vectors, panels, tiles and blocks.
const SHAPES: [(usize, usize, usize); 7] =
    [(1, 1, 1), (13, 3, 7), (32, 16, 32), (65, 13, 33), (47, 38, 23), (150, 17, 77), (131, 200, 13)];

fn random(rows: usize, columns: usize, seed: u64) -> Array2<f32> {
    let mut rng = Rng::with_seed(seed);
    Array2::from_shape_simple_fn((rows, columns), || 2.0 * rng.f32() - 1.0)
}

fn frames(matrix: &Array2<f32>) -> Frames<'_> {
    Frames::new("frames", matrix.view()).unwrap()
}

fn wide(matrix: &Array2<f32>) -> Array2<f64> {
    matrix.mapv(f64::from)
}

/// Runs `kernel` on each instruction set, and compares its values with `expected`.
#[track_caller]
fn check<R>(expected: impl IntoIterator<Item = f64>, tolerance: f64, kernel: impl Fn(Isa) -> R)
where
    R: IntoIterator<Item: Into<f64>>,
{
    let expected: Vec<f64> = expected.into_iter().collect();
    for isa in Isa::available() {
        let actual: Vec<f64> = kernel(isa).into_iter().map(Into::into).collect();
        assert_eq!(actual.len(), expected.len());
        for (actual, expected) in actual.iter().zip(&expected) {
            let close = (actual - expected).abs() <= tolerance * expected.abs().max(1.0);
            assert!(close, "{}: {actual} is not {expected}", isa.name());
        }
    }
}

#[test]
fn exponential_and_logarithm_are_accurate() {
    #[inline(always)]
    fn both<S: Lanes>(simd: S, x: f32) -> (f32, f32) {
        let [power] = math::exp2(simd, [simd.splat_f32s(x)]);
        (simd.reduce_max_f32s(power), simd.reduce_max_f32s(math::ln(simd, simd.splat_f32s(x.exp()))))
    }
    for x in (0..6000).map(|i| i as f32 / -100.1) {
        check([1.0], 4e-6, |isa| [dispatch!(isa, |simd| both(simd, x)).0 / x.exp2()]);
        check([f64::from(x)], 4e-7, |isa| [dispatch!(isa, |simd| both(simd, x)).1]);
    }
}

#[test]
fn transposing_touches_only_its_own_block() {
    let from = random(20, 21, 0);
    for (rows, columns) in (1..20).flat_map(|rows| (1..20).map(move |columns| (rows, columns))) {
        let mut expected = Array2::zeros((20, 23));
        expected.slice_mut(s![..columns, ..rows]).assign(&wide(&from).slice(s![..rows, ..columns]).t());
        check(expected, 0.0, |isa| {
            let mut to = vec![0.0; 20 * 23];
            dispatch!(isa, |simd| transpose(
                simd,
                (frames(&from).values(), 21),
                (&mut to, 23),
                rows,
                columns
            ));
            to
        });
    }
}

#[test]
fn dense_layers_and_byte_galleries_multiply() {
    for (count, dims, outputs) in SHAPES {
        let (rows, weights) = (random(count, dims, 1), random(dims, outputs, 2));
        check(wide(&rows).dot(&wide(&weights)) + 0.5, 3e-5, |isa| {
            Dense::new(isa, frames(&weights), &vec![0.5; outputs])
                .unwrap()
                .apply(frames(&rows), false)
                .unwrap()
        });
        let (bytes, scales) = vectors::quantize(frames(&random(outputs, dims, 3)));
        // Whole numbers up to 32,767 pass the rounding of probes unchanged.
        let mut rows = rows.mapv(|value| (value * 3e4).round().clamp(-3e4, 3e4));
        rows.column_mut(0).fill(32_767.0);
        rows /= 32_768.0;
        check(wide(&rows).dot(&bytes.mapv(f64::from).t()) * scales.mapv(f64::from), 3e-5, |isa| {
            vectors::score(isa, &[(bytes.view(), scales.as_slice().unwrap())], frames(&rows)).unwrap()
        });
    }
}

#[test]
fn mixtures_give_likelihoods_and_statistics() {
    for (count, dims, components) in SHAPES {
        let (rows, means) = (random(count, dims, 1), random(components, dims, 2) * 0.5);
        let variances = random(components, dims, 3) * 0.2 + 0.7;
        let densities = Array2::from_shape_fn((count, components), |(f, c)| {
            let term = |d| {
                let variance = f64::from(variances[[c, d]]);
                f64::from(rows[[f, d]] - means[[c, d]]).powi(2) / variance + (TAU * variance).ln()
            };
            (-0.5 * (0..dims).map(term).sum::<f64>()).exp() / components as f64
        });
        let totals = densities.sum_axis(Axis(1));
        let posteriors = &densities.t() / &totals;
        let weights = Array1::from_elem(components, 1.0 / components as f32);
        let gmm = |isa| Gmm::new(isa, weights.clone(), means.clone(), variances.clone()).unwrap();
        let stats = |isa| gmm(isa).stats(frames(&rows), true).unwrap();
        // The rounding in a log-density grows with the dimensions.
        let tolerance = 2e-5 + 3e-6 * dims as f64;
        check(totals.ln(), 1e-5, |isa| gmm(isa).log_likelihood(frames(&rows)).unwrap());
        check([totals.ln().sum()], 1e-5, |isa| [stats(isa).log_likelihood]);
        check(posteriors.sum_axis(Axis(1)), tolerance, |isa| stats(isa).counts);
        check(posteriors.dot(&wide(&rows)), tolerance, |isa| {
            gmm(isa).stats(frames(&rows), false).unwrap().first
        });
        check(posteriors.dot(&wide(&rows).pow2()), tolerance, |isa| stats(isa).second.unwrap());
    }
}

fn lloyd(rows: &Array2<f64>, centroids: &Array2<f64>) -> Array2<f64> {
    let (mut sums, mut counts) =
        (Array2::zeros(centroids.dim()), Array2::<f64>::zeros((centroids.nrows(), 1)));
    for row in rows.rows() {
        let distances = (centroids - &row).pow2().sum_axis(Axis(1));
        let nearest = (0..distances.len()).min_by(|&a, &b| distances[a].total_cmp(&distances[b])).unwrap();
        sums.row_mut(nearest).scaled_add(1.0, &row);
        counts[[nearest, 0]] += 1.0;
    }
    sums / counts
}

fn lloyd_steps(isa: Isa, rows: &Array2<f32>, start: &Array2<f32>, iterations: usize) -> Array2<f32> {
    let stop = Stop { iterations, tolerance: 0.0 };
    kmeans(isa, frames(rows), start.nrows(), Init::Given(frames(start)), stop, 0).unwrap().centroids
}

#[test]
fn centroids_move_to_the_mean_of_their_frames() {
    for (count, dims, clusters) in SHAPES {
        let rows = random(count, dims, 1);
        let start = rows.slice(s![..clusters, ..]).to_owned();
        check(lloyd(&wide(&rows), &wide(&start)), 1e-5, |isa| lloyd_steps(isa, &rows, &start, 1));
    }
}

#[test]
fn a_search_around_one_centroid_skips_only_losers() {
    let (centroids, offsets) = (random(150, 3, 1), random(100, 3, 2));
    let rows = offsets * 0.3 + centroids.row(7);
    let labels = rows.rows().into_iter().map(|row| {
        let distances = (&centroids - &row).pow2().sum_axis(Axis(1));
        (0..150).min_by(|&a, &b| distances[a].total_cmp(&distances[b])).unwrap() as f64
    });
    check(labels, 0.0, |isa| {
        let (codebook, order) = crate::kmeans::Codebook::around(isa, frames(&centroids), 7);
        let nearest = codebook.nearest(frames(&rows));
        assert!(nearest.skipped > 100 * 50);
        nearest.labels.into_iter().map(move |label| order[label as usize])
    });
}

/// 37 frames of noise, and a framing with this length.
fn audio(length: usize) -> (Vec<f32>, Framing) {
    let samples = random(1, length + 36 * (length / 2), 4).into_iter().collect();
    (samples, Framing::new(8000.0, length as f64 / 8.0, (length / 2) as f64 / 8.0).unwrap())
}

#[test]
fn the_fft_matches_the_plain_transform() {
    for length in [3, 8, 13, 32, 100, 200] {
        let ((samples, framing), size) = (audio(length), length.next_power_of_two());
        let expected = Array2::from_shape_fn((37, size / 2 + 1), |(frame, k)| {
            let terms = (0..length).map(|n| {
                let at = frame * (length / 2) + n;
                let sample =
                    f64::from(samples[at]) - if at > 0 { 0.5 * f64::from(samples[at - 1]) } else { 0.0 };
                let value = sample * (0.54 - 0.46 * (TAU * n as f64 / (length - 1) as f64).cos());
                let (sin, cos) = (TAU * (k * n) as f64 / size as f64).sin_cos();
                (value * cos, value * sin)
            });
            let (re, im) = terms.fold((0.0, 0.0), |sum, term| (sum.0 + term.0, sum.1 + term.1));
            re * re + im * im
        });
        check(expected, 2e-5, |isa| {
            Extractor::new(isa, framing, 0.5, Window::Hamming, Feature::Spectrogram)
                .unwrap()
                .extract(&samples)
                .unwrap()
        });
    }
}

/// The Python tests hold the scalar kernels to outside references.
#[test]
fn vector_features_match_the_scalar_ones() {
    let (samples, framing) = audio(203);
    let mel = |style| MelOptions { filters: 21, low_hz: 50.0, high_hz: 9000.0, style };
    let features = [
        Feature::Fbank(mel(MelStyle::Kaldi)),
        Feature::Mfcc { mel: mel(MelStyle::Htk), cepstra: 13, with_c0: true },
        Feature::Lpc { order: 23 },
        Feature::Lpcc { order: 7, cepstra: 17 },
    ];
    for feature in features {
        let extract = |isa| {
            Extractor::new(isa, framing, 0.9, Window::Povey, feature).unwrap().extract(&samples).unwrap()
        };
        check(wide(&extract(Isa::Scalar)), 1e-4, extract);
    }
    let energy = |isa| framing.energy(isa, &samples).unwrap();
    check(energy(Isa::Scalar).mapv(f64::from), 1e-6, energy);
    let denoise =
        |isa| NoiseAnalyser::new(isa, framing).unwrap().denoise(&samples, &[5.0; 129], 0.7).unwrap();
    check(denoise(Isa::Scalar).mapv(f64::from), 1e-5, denoise);
}
