//! The components that have a share in one vector of frames.

use crate::simd::math::exp2;
use crate::simd::{Buffer, Factors, Lanes, Pair, product, vectors_mut};

/// Exponentials are taken this many vectors at a time.
const GROUP: usize = 4;

pub(super) struct Shares {
    count: usize,
    components: Vec<u32>,
    /// A vector for each of `components`: its densities, relative to each frame's largest.
    densities: Buffer,
}

impl Shares {
    #[inline(always)]
    pub fn new<S: Lanes>(components: usize) -> Self {
        let room = components + GROUP;
        Self { count: 0, components: vec![0; room], densities: Buffer::zeros(room * S::F32_LANES) }
    }

    /// Fills `both` for the two vectors of a panel, and returns each frame's sum of relative densities.
    /// `logs` are base-2 log-densities, of which those `negligible` or more below `peak` are dropped.
    #[inline(always)]
    pub fn find<S: Lanes>(
        simd: S,
        both: &mut [Self; 2],
        logs: &[Pair<S>],
        peak: Pair<S>,
        negligible: f32,
    ) -> Pair<S> {
        let mut totals = peak;
        for (i, own) in both.iter_mut().enumerate() {
            // A peak so far out that it swallows the subtraction must still count.
            let slack = simd.mul_add_e_f32s(
                simd.abs_f32s(peak[i]),
                simd.splat_f32s(1e-6),
                simd.splat_f32s(negligible),
            );
            let least = simd.sub_f32s(peak[i], slack);
            assert!(logs.len() < own.components.len());
            let mut count = 0;
            for (component, log) in logs.iter().enumerate() {
                // SAFETY: count <= component < logs.len(), which was asserted to fit.
                unsafe { *own.components.get_unchecked_mut(count) = component as u32 };
                // Always writing, and keeping only some, needs no branch that could be mispredicted.
                count += usize::from(simd.any_above(log[i], least));
            }
            own.count = count;
            own.components[count..count.next_multiple_of(GROUP)].fill(0);
            let densities = vectors_mut::<S>(&mut own.densities);
            let groups = own.components[..count.next_multiple_of(GROUP)].as_chunks::<GROUP>().0;
            for (group, densities) in groups.iter().zip(densities.as_chunks_mut().0) {
                let mut exponents = [peak[i]; GROUP];
                for j in 0..GROUP {
                    exponents[j] = simd.sub_f32s(logs[group[j] as usize][i], peak[i]);
                }
                *densities = exp2(simd, exponents);
            }
            densities[count..][..GROUP - 1].fill(simd.splat_f32s(0.0));
            totals[i] = simd.splat_f32s(0.0);
            for &[a, b, c, d] in densities[..count.next_multiple_of(GROUP)].as_chunks().0 {
                totals[i] = simd.add_f32s(totals[i], simd.add_f32s(simd.add_f32s(a, b), simd.add_f32s(c, d)));
            }
        }
        totals
    }

    /// Adds `rows`, one for each frame, to each component's row of `sums`, weighted by its densities.
    #[inline(always)]
    pub fn add_to<S: Lanes>(&self, simd: S, rows: &[Pair<S>], sums: &mut [Pair<S>]) {
        product(
            simd,
            Factors::rows(&self.densities, S::F32_LANES),
            self.count,
            // Knowing this depth, the compiler would unroll the tile and run out of registers.
            std::hint::black_box(rows),
            sums,
            #[inline(always)]
            |sums, first, tile| {
                let components = &self.components[first..][..tile.len()];
                for r in 0..tile.len() {
                    tile[r] = sums[components[r] as usize];
                }
            },
            #[inline(always)]
            |sums, first, tile| {
                let components = &self.components[first..][..tile.len()];
                for r in 0..tile.len() {
                    sums[components[r] as usize] = tile[r];
                }
            },
        );
    }
}
