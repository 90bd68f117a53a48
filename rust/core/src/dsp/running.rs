//! Maxima and means over a window that slides along time.

use ndarray::Array2;

use crate::error::{ensure, within};
use crate::frames::{flat, zeros};
use crate::simd::dispatch;
use crate::{Frames, Isa, Result};

/// Replaces each value by the largest from `late` places before it to `early` places after it.
pub fn running_max(values: &mut [f32], early: usize, late: usize) {
    let mut before = values.to_vec();
    for (reach, backwards) in [(late, true), (early, false)] {
        let (reach, mut covered) = (reach.min(values.len()), 0);
        // Each pass doubles the span.
        while covered < reach {
            let step = (covered + 1).min(reach - covered);
            let (to, from) = if backwards { (step, 0) } else { (0, step) };
            before.copy_from_slice(values);
            for (value, &other) in values[to..].iter_mut().zip(&before[from..]) {
                *value = if other > *value { other } else { *value };
            }
            covered += step;
        }
    }
}

/// Takes from each frame `shares` of the mean of the `width` frames around it.
/// Near the ends the window stays inside, and it is never longer than all the frames.
pub fn remove_local_mean(isa: Isa, frames: Frames, width: usize, shares: &[f32]) -> Result<Array2<f32>> {
    within("width", width, 1..=usize::MAX)?;
    ensure!(shares.len() == frames.dims(), "there must be {} shares, not {}", frames.dims(), shares.len());
    crate::frames::check_values("shares", shares)?;
    let width = width.min(frames.len());
    let factors: Vec<f64> = shares.iter().map(|&share| f64::from(share) / width as f64).collect();
    let (mut result, mut sums) = (zeros(frames.len(), frames.dims())?, vec![0.0; frames.dims()]);
    dispatch!(isa, |_simd| {
        for row in frames.rows().take(width) {
            sums.iter_mut().zip(row).for_each(|(sum, &value)| *sum += f64::from(value));
        }
        for (t, out) in flat(&mut result).chunks_exact_mut(frames.dims()).enumerate() {
            if let Some(left) = t.checked_sub(width / 2 + 1).filter(|left| left + width < frames.len()) {
                for ((sum, &old), &new) in sums.iter_mut().zip(frames.row(left)).zip(frames.row(left + width))
                {
                    *sum += f64::from(new) - f64::from(old);
                }
            }
            for ((out, value), (sum, factor)) in
                out.iter_mut().zip(frames.row(t)).zip(sums.iter().zip(&factors))
            {
                *out = value - (sum * factor) as f32;
            }
        }
    });
    Ok(result)
}
