//! The layers of networks, each against its definition.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array1, Array2, Axis, concatenate, s};

use super::{check, frames, random, wide};
use crate::Isa;
use crate::dsp::{Extractor, Feature, Framing, MelOptions, MelStyle, Window};
use crate::nn::speaker::SpeakerNetwork;
use crate::nn::{Arithmetic, Block, Convolution, Dense, Layer, Network, Shape};

/// How exact each arithmetic leaves a network.
const PRECISIONS: [(Arithmetic, f64); 3] =
    [(Arithmetic::Float, 2e-5), (Arithmetic::Whole, 1e-3), (Arithmetic::Vnni, 1e-3)];

/// A layer that can be built for any instruction set, or worked out one value at a time.
#[derive(Clone)]
enum Plan {
    Convolution { weights: Array2<f32>, bias: Vec<f32>, shape: Shape, relu: bool },
    Filter(Array2<f32>),
}

/// It reads `columns` of `channels` at each of `taps`, and moves by `strides` in time and in columns.
fn convolution(
    taps: &[isize],
    columns: usize,
    (channels, outputs): (usize, usize),
    strides: (usize, usize),
    relu: bool,
) -> Plan {
    let inputs = taps.len() * columns * channels;
    let (hop, margin) = (strides.1 * channels, columns / 2 * channels);
    Plan::Convolution {
        weights: random(inputs, outputs, (inputs * outputs) as u64) * (3.0 / inputs as f32).sqrt(),
        bias: random(1, outputs, 5).iter().map(|bias| 0.3 * bias).collect(),
        shape: Shape { taps: taps.to_vec(), stride: strides.0, hop, margin },
        relu,
    }
}

fn pointwise(channels: usize, outputs: usize, relu: bool) -> Plan {
    convolution(&[0], 1, (channels, outputs), (1, 1), relu)
}

fn or_zero(rows: &Array2<f64>, step: isize, place: isize) -> f64 {
    rows.get((step.cast_unsigned(), place.cast_unsigned())).copied().unwrap_or(0.0)
}

fn rectified(value: f64, relu: bool) -> f64 {
    if relu { value.max(0.0) } else { value }
}

impl Plan {
    fn build(&self, isa: Isa, arithmetic: Arithmetic) -> Layer {
        match self {
            Self::Convolution { weights, bias, shape, relu } => {
                let kinds = Arithmetic::available(isa);
                let arithmetic = if kinds.contains(&arithmetic) { arithmetic } else { Arithmetic::Float };
                let layer = Convolution::new(isa, frames(weights), bias, shape.clone(), *relu, arithmetic);
                Layer::Convolution(Arc::new(layer.unwrap()))
            }
            Self::Filter(weights) => Layer::Filter(isa, weights.clone()),
        }
    }

    fn expected(&self, rows: &Array2<f64>) -> Array2<f64> {
        match self {
            Self::Convolution { weights, bias, shape: Shape { taps, stride, hop, margin }, relu } => {
                let (run, outputs) = (weights.nrows() / taps.len(), weights.ncols());
                let columns = (0..).take_while(|c| c * hop + run <= rows.ncols() + 2 * margin).count();
                Array2::from_shape_fn((rows.nrows().div_ceil(*stride), columns * outputs), |(step, place)| {
                    let (column, output) = (place / outputs, place % outputs);
                    let terms = (0..weights.nrows()).map(|k| {
                        let step = (step * stride).cast_signed() + taps[k / run];
                        let place = (column * hop + k % run).cast_signed() - margin.cast_signed();
                        or_zero(rows, step, place) * f64::from(weights[[k, output]])
                    });
                    rectified(terms.sum::<f64>() + f64::from(bias[output]), *relu)
                })
            }
            Self::Filter(weights) => Array2::from_shape_fn(rows.dim(), |(step, place)| {
                let terms = (0..weights.nrows()).map(|k| {
                    let step = (step + k).cast_signed() - (weights.nrows() / 2).cast_signed();
                    or_zero(rows, step, place.cast_signed()) * f64::from(weights[[k, place]])
                });
                terms.sum()
            }),
        }
    }
}

/// A [`Block`] of plans.
#[derive(Default)]
struct Stage {
    layers: Vec<Plan>,
    residual: bool,
    shortcut: Option<Plan>,
    relu: bool,
}

fn plain(layer: Plan) -> Stage {
    Stage { layers: vec![layer], ..Stage::default() }
}

fn network(stages: &[Stage], inputs: usize, isa: Isa, arithmetic: Arithmetic) -> crate::Result<Network> {
    let blocks = stages.iter().map(|stage| Block {
        layers: stage.layers.iter().map(|layer| layer.build(isa, arithmetic)).collect(),
        residual: stage.residual,
        shortcut: stage.shortcut.as_ref().map(|layer| layer.build(isa, arithmetic)),
        relu: stage.relu,
    });
    Network::new(blocks.collect(), inputs)
}

fn expected(stages: &[Stage], rows: Array2<f64>) -> Array2<f64> {
    stages.iter().fold(rows, |rows, stage| {
        let result = stage.layers.iter().fold(rows.clone(), |rows, layer| layer.expected(&rows));
        if !stage.residual {
            return result;
        }
        let skip = stage.shortcut.as_ref().map_or(rows.clone(), |layer| layer.expected(&rows));
        (result + skip).mapv(|value| rectified(value, stage.relu))
    })
}

#[track_caller]
fn check_network(stages: &[Stage], rows: &Array2<f32>) {
    let expected = expected(stages, wide(rows));
    for (arithmetic, tolerance) in PRECISIONS {
        check(expected.iter().copied(), tolerance, |isa| {
            network(stages, rows.ncols(), isa, arithmetic).unwrap().apply(frames(rows)).unwrap()
        });
    }
}

#[test]
fn convolutions_fill_whole_and_partial_panels_and_tiles() {
    for (channels, outputs) in [(1, 1), (3, 7), (2, 16), (6, 32), (4, 33), (2, 48), (2, 96)] {
        let layer = convolution(&[-1, 0, 1], 1, (channels, outputs), (1, 1), outputs % 2 == 1);
        for steps in [0, 1, 2, 7, 12, 13, 29] {
            check_network(&[plain(layer.clone())], &random(steps, channels, 1));
        }
    }
}

#[test]
fn convolutions_stride_over_steps_and_columns() {
    for strides in [(1, 1), (2, 1), (1, 2), (3, 2)] {
        for (channels, read, columns, steps) in [(1, 3, 7, 14), (2, 3, 4, 7), (3, 5, 1, 1), (4, 1, 5, 8)] {
            let layer = convolution(&[-1, 0, 1], read, (channels, 5), strides, false);
            check_network(&[plain(layer)], &random(steps, columns * channels, 1));
        }
    }
}

#[test]
fn winograd_adds_skips_and_has_no_seams_between_its_groups() {
    for (channels, inner_relu, relu) in [(2, true, false), (48, false, true)] {
        let layers = vec![convolution(&[-1, 0, 1], 3, (channels, channels), (1, 1), inner_relu)];
        let stages = [Stage { layers, residual: true, shortcut: None, relu }];
        for steps in [0, 1, 4, 6, 48, 51] {
            check_network(&stages, &random(steps, 2 * channels, 1));
        }
    }
}

#[test]
fn whole_numbers_give_the_same_bits_on_every_cpu() {
    let (stages, rows) = ([plain(convolution(&[-1, 0, 1], 3, (4, 48), (1, 1), true))], random(61, 20, 1));
    let mut results =
        Isa::available().into_iter().filter(|isa| isa.name().starts_with("avx")).flat_map(|isa| {
            let kinds = Arithmetic::available(isa).iter().filter(|&&kind| kind != Arithmetic::Float);
            kinds
                .map(|&kind| network(&stages, 20, isa, kind).unwrap().apply(frames(&rows)).unwrap())
                .collect::<Vec<_>>()
        });
    let first = results.next();
    assert!(results.all(|result| Some(result) == first));
}

#[test]
fn taps_may_be_sparse_unordered_and_beyond_the_input() {
    for taps in [&[-6, 0, 3][..], &[2, -1], &[-4], &[5, 9], &[-40, 40]] {
        for stride in [1, 2] {
            check_network(&[plain(convolution(taps, 1, (4, 3), (stride, 1), false))], &random(17, 4, 1));
        }
    }
}

#[test]
fn filters_treat_each_value_apart() {
    for (width, taps, steps) in [(1, 1, 3), (5, 3, 1), (16, 7, 2), (35, 9, 20)] {
        let layers = vec![Plan::Filter(random(taps, width, 2)), pointwise(width, 4, false)];
        check_network(&[Stage { layers, ..Stage::default() }], &random(steps, width, 1));
    }
}

#[test]
fn skips_are_added_between_the_two_rectifications() {
    for (width, inner_relu, relu) in
        [(5, true, false), (32, false, true), (34, true, true), (6, false, false)]
    {
        let layers = vec![pointwise(width, 4, true), pointwise(4, width, inner_relu)];
        check_network(&[Stage { layers, residual: true, shortcut: None, relu }], &random(13, width, 1));
    }
}

/// Every kind of block, from six values to four at a stride of four.
fn deep() -> Vec<Stage> {
    let near = &[-1, 0, 1];
    let planes =
        vec![convolution(near, 3, (2, 2), (2, 2), true), convolution(near, 3, (2, 2), (1, 1), false)];
    let shortcut = Some(convolution(&[0], 1, (2, 2), (2, 2), false));
    let times = vec![Plan::Filter(random(7, 4, 3) * 0.5), convolution(&[-3, 2], 1, (4, 4), (1, 1), false)];
    vec![
        plain(convolution(near, 3, (1, 2), (2, 2), true)),
        Stage { layers: planes, residual: true, shortcut, relu: true },
        Stage { layers: times, residual: true, ..Stage::default() },
    ]
}

#[test]
fn a_long_input_has_no_seams_between_its_chunks() {
    for steps in [1536, 1537, 3083, 5] {
        check_network(&deep(), &random(steps, 6, 1));
    }
}

#[test]
fn a_wide_input_has_no_seams_between_its_blocks() {
    // Few of its columns are read, which keeps this quick.
    let layers = vec![convolution(&[-2, 0, 1], 1, (2, 3), (2, 200), false)];
    let shortcut = Some(convolution(&[0], 1, (2, 3), (2, 200), false));
    check_network(&[Stage { layers, residual: true, shortcut, relu: true }], &random(163, 800, 1));
}

#[test]
fn whole_numbers_neither_overflow_nor_depend_on_the_level() {
    for inputs in [2, 64, 4096] {
        let shape = Shape { taps: vec![0], stride: 1, hop: inputs, margin: 0 };
        let weights = Array2::from_shape_fn((inputs, 3), |(_, output)| (output as f32 - 1.0) / inputs as f32);
        let stages = [plain(Plan::Convolution { weights, bias: vec![0.0; 3], shape, relu: false })];
        for level in [1e-9, -1.0, 1e9] {
            let rows = Array2::from_elem((1, inputs), level);
            check([-1.0, 0.0, 1.0], 1e-2, |isa| {
                network(&stages, inputs, isa, Arithmetic::Whole).unwrap().apply(frames(&rows)).unwrap()
                    / level
            });
        }
        check_network(&stages, &Array2::zeros((2, inputs)));
    }
}

#[test]
fn blocks_that_do_not_fit_together_are_refused() {
    let residual = |layer| Stage { residual: true, ..plain(layer) };
    let unfit = [
        plain(pointwise(7, 3, false)),
        plain(Plan::Filter(random(3, 6, 1))),
        Stage { layers: vec![Plan::Filter(random(3, 5, 1)), pointwise(5, 3, false)], ..Stage::default() },
        Stage::default(),
        residual(pointwise(6, 5, false)),
        residual(convolution(&[0], 1, (6, 6), (2, 1), false)),
    ];
    for stage in unfit {
        assert!(network(&[stage], 6, Isa::Scalar, Arithmetic::Float).is_err());
    }
    let fit = network(&[residual(pointwise(6, 6, false))], 6, Isa::Scalar, Arithmetic::Float).unwrap();
    assert!(fit.apply(frames(&random(3, 5, 1))).is_err());
}

fn filter_bank(isa: Isa) -> Extractor {
    let mel = MelOptions { filters: 16, low_hz: 20.0, high_hz: 3800.0, style: MelStyle::Kaldi };
    Extractor::new(isa, Framing::new(8000.0, 8.0, 4.0).unwrap(), 0.97, Window::Povey, Feature::Fbank(mel))
        .unwrap()
}

/// Floored log energies less their mean over `local` frames, in a window that stays inside.
fn speaker_frames(samples: &[f32], local: usize) -> Array2<f64> {
    let loud: Vec<f32> = samples.iter().map(|sample| sample * 1e6).collect();
    let energies = wide(&filter_bank(Isa::Scalar).extract(&loud).unwrap()).exp();
    let logs = (&energies + 1e-4 * energies.mean().unwrap()).ln();
    let local = if local == 0 { logs.nrows() } else { local };
    Array2::from_shape_fn(logs.dim(), |(frame, filter)| {
        let first = frame.saturating_sub(local / 2).min(logs.nrows() - local);
        logs[[frame, filter]] - logs.slice(s![first..first + local, filter]).mean().unwrap()
    })
}

fn pooled(steps: &Array2<f64>, logits: &Array2<f64>, span: Range<usize>) -> Array1<f64> {
    let (steps, weights) = (steps.slice(s![span.clone(), ..]), logits.slice(s![span, ..]).exp());
    let weights = &weights / &weights.sum_axis(Axis(0));
    let means = (&weights * &steps).sum_axis(Axis(0));
    let variances = (&weights * (&steps - &means).pow2()).sum_axis(Axis(0));
    concatenate![Axis(0), means, variances.mapv(|variance| variance.max(1e-4).sqrt())]
}

#[test]
fn a_speaker_network_pools_the_steps_of_each_span() {
    let mut samples: Vec<f32> = random(1, 64 + 40 * 32, 1).iter().map(|sample| sample * 1e-3).collect();
    samples[300..600].fill(0.0);
    let steps = [plain(convolution(&[-1, 0, 1], 1, (16, 32), (2, 1), true))];
    let attention = [plain(pointwise(32, 32, false))];
    let head = random(64, 5, 2) * 0.2;
    // In frames, of which there are 41, and then in the steps that must stand for them.
    let spans = [(0..41, 0..21), (3..18, 1..9), (10..10, 5..6), (30..900, 15..21), (500..600, 20..21)];
    for local in [0, 15] {
        let values = expected(&steps, speaker_frames(&samples, local));
        let logits = expected(&attention, values.clone());
        let embeddings =
            spans.iter().flat_map(|(_, span)| pooled(&values, &logits, span.clone()).dot(&wide(&head)) + 0.5);
        check(embeddings, 1e-3, |isa| {
            let speaker = SpeakerNetwork::new(
                Arc::new(filter_bank(isa)),
                Arc::new(network(&steps, 16, isa, Arithmetic::Float).unwrap()),
                Arc::new(network(&attention, 32, isa, Arithmetic::Float).unwrap()),
                Arc::new(Dense::new(isa, frames(&head), &[0.5; 5]).unwrap()),
            );
            speaker.unwrap().embed(&samples, local, &spans.clone().map(|(span, _)| span)).unwrap()
        });
    }
}
