//! Where frames lie, and the windows that shape them.

use std::f64::consts::TAU;
use std::str::FromStr;

use ndarray::Array1;

use crate::error::{ensure, within};
use crate::frames::check_values;
use crate::simd::{Lanes, dispatch};
use crate::{Error, Isa, Result, parallel};

const LONGEST_FRAME: usize = 1 << 16;
/// The frames in one task: a multiple of every vector's lanes.
const TASK_FRAMES: usize = 256;

/// Frame `i` covers the samples from `i * shift` up to `i * shift + length`. None is padded.
#[derive(Clone, Copy)]
pub struct Framing {
    pub(super) sample_rate: f64,
    pub(super) length: usize,
    pub(super) shift: usize,
}

impl Framing {
    /// Durations are rounded down to whole samples.
    pub fn new(sample_rate: f64, frame_ms: f64, shift_ms: f64) -> Result<Self> {
        within("sample_rate", sample_rate, 1.0..=1e9)?;
        // The nudge keeps a whole number of samples whole after its trip through milliseconds.
        let samples = |ms: f64| (sample_rate * ms / 1000.0 + 1e-6) as usize;
        let (length, shift) = (samples(frame_ms), samples(shift_ms));
        ensure!(
            (2..=LONGEST_FRAME).contains(&length),
            "frame_ms={frame_ms} must cover 2 to {LONGEST_FRAME} samples at {sample_rate} Hz"
        );
        ensure!(
            (1..=1 << 30).contains(&shift),
            "shift_ms={shift_ms} must cover 1 to 2^30 samples at {sample_rate} Hz"
        );
        Ok(Self { sample_rate, length, shift })
    }

    pub fn length(self) -> usize {
        self.length
    }

    pub fn shift(self) -> usize {
        self.shift
    }

    pub fn count(self, samples: usize) -> usize {
        samples.checked_sub(self.length).map_or(0, |spare| spare / self.shift + 1)
    }

    /// Calls `work(first frame, rows)` over `result`, which has `columns` per frame; `cost` is that of one frame.
    /// Each task checks its own samples, which brings them into its cache.
    pub(super) fn map(
        self,
        samples: &[f32],
        result: &mut [f32],
        columns: usize,
        cost: usize,
        work: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Result<()> {
        let count = self.count(samples.len());
        check_values("samples", &samples[samples.len().min(count * self.shift)..])?;
        parallel::for_each(
            result.chunks_mut(TASK_FRAMES * columns).enumerate(),
            TASK_FRAMES * cost,
            |(task, rows)| {
                let own = &samples[task * TASK_FRAMES * self.shift..];
                check_values("samples", &own[..own.len().min(TASK_FRAMES * self.shift)])?;
                work(task * TASK_FRAMES, rows);
                Ok(())
            },
        )
    }

    /// The mean square of each frame.
    pub fn energy(self, isa: Isa, samples: &[f32]) -> Result<Array1<f32>> {
        let mut energies = vec![0.0; self.count(samples.len())];
        self.map(samples, &mut energies, 1, 8 * self.length, |first, energies| {
            dispatch!(isa, |simd| for (i, energy) in energies.iter_mut().enumerate() {
                *energy = sum_of_squares(simd, &samples[(first + i) * self.shift..][..self.length])
                    / self.length as f32;
            })
        })?;
        Ok(energies.into())
    }
}

#[inline(always)]
fn sum_of_squares<S: Lanes>(simd: S, values: &[f32]) -> f32 {
    let (whole, rest) = S::as_simd_f32s(values);
    // Several sums hide the latency of a multiply-add.
    let mut sums = [simd.splat_f32s(0.0); 4];
    let (fours, odd) = whole.as_chunks::<4>();
    for four in fours {
        for i in 0..4 {
            sums[i] = simd.mul_add_e_f32s(four[i], four[i], sums[i]);
        }
    }
    let mut sum = simd.add_f32s(simd.add_f32s(sums[0], sums[1]), simd.add_f32s(sums[2], sums[3]));
    for &vector in odd {
        sum = simd.mul_add_e_f32s(vector, vector, sum);
    }
    simd.reduce_sum_f32s(sum) + rest.iter().map(|value| value * value).sum::<f32>()
}

/// A symmetric window.
#[derive(Clone, Copy)]
pub enum Window {
    Hamming,
    Hann,
    Blackman,
    /// Kaldi's default: Hann to the power of 0.85.
    Povey,
}

impl Window {
    pub(super) fn weights(self, length: usize) -> Vec<f32> {
        let weight = |n: usize| {
            let cosine = (TAU * n as f64 / (length - 1) as f64).cos();
            match self {
                Self::Hamming => 0.54 - 0.46 * cosine,
                Self::Hann => 0.5 - 0.5 * cosine,
                Self::Blackman => 0.34 - 0.5 * cosine + 0.16 * cosine * cosine,
                Self::Povey => (0.5 - 0.5 * cosine).powf(0.85),
            }
        };
        (0..length).map(|n| weight(n) as f32).collect()
    }
}

impl FromStr for Window {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "hamming" => Ok(Self::Hamming),
            "hann" => Ok(Self::Hann),
            "blackman" => Ok(Self::Blackman),
            "povey" => Ok(Self::Povey),
            _ => {
                Err(Error::Argument(format!("window must be hamming, hann, blackman or povey, not {name:?}")))
            }
        }
    }
}
