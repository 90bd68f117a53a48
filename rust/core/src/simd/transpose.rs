//! Moves frames into the lanes of vectors, and back.

use super::Lanes;

/// Sets `to[c * to_stride + r] = from[r * from_stride + c]` for `r < rows` and `c < columns`.
#[inline(always)]
pub(crate) fn transpose<S: Lanes>(
    simd: S,
    (from, from_stride): (&[f32], usize),
    (to, to_stride): (&mut [f32], usize),
    rows: usize,
    columns: usize,
) {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = simd.avx2().filter(|_| rows >= 8 && columns >= 4) {
        return by_eights(avx2, (from, from_stride), (to, to_stride), rows, columns);
    }
    let _ = simd;
    for r in 0..rows {
        for (c, &value) in from[r * from_stride..][..columns].iter().enumerate() {
            to[c * to_stride + r] = value;
        }
    }
}

/// Covers the matrix with blocks of 8 rows and 4 columns; those at the edges overlap their neighbours.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn by_eights(
    _proof: pulp::x86::V3,
    (from, from_stride): (&[f32], usize),
    (to, to_stride): (&mut [f32], usize),
    rows: usize,
    columns: usize,
) {
    use std::arch::x86_64::*;

    assert!(rows >= 8 && columns >= 4);
    assert!((rows - 1) * from_stride + columns <= from.len() && (columns - 1) * to_stride + rows <= to.len());
    for block_row in 0..rows.div_ceil(8) {
        let r = (8 * block_row).min(rows - 8);
        for half_block in 0..columns.div_ceil(4) {
            let c = (4 * half_block).min(columns - 4);
            // SAFETY: `_proof` exists only on a CPU with AVX2. Rows r..r + 8 and columns c..c + 4 lie inside the
            // matrix, whose last element was asserted to lie inside both slices. No access needs alignment.
            unsafe {
                let from = from.as_ptr().add(r * from_stride + c);
                let to = to.as_mut_ptr().add(c * to_stride + r);
                let mut v = [_mm256_setzero_ps(); 4];
                for i in 0..4 {
                    v[i] = _mm256_loadu2_m128(from.add((i + 4) * from_stride), from.add(i * from_stride));
                }
                let low = [_mm256_unpacklo_ps(v[0], v[1]), _mm256_unpacklo_ps(v[2], v[3])];
                let high = [_mm256_unpackhi_ps(v[0], v[1]), _mm256_unpackhi_ps(v[2], v[3])];
                _mm256_storeu_ps(to, _mm256_shuffle_ps::<0x44>(low[0], low[1]));
                _mm256_storeu_ps(to.add(to_stride), _mm256_shuffle_ps::<0xEE>(low[0], low[1]));
                _mm256_storeu_ps(to.add(2 * to_stride), _mm256_shuffle_ps::<0x44>(high[0], high[1]));
                _mm256_storeu_ps(to.add(3 * to_stride), _mm256_shuffle_ps::<0xEE>(high[0], high[1]));
            }
        }
    }
}
