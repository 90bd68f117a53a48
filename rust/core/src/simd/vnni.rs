//! x86's instruction that multiplies pairs of 16-bit numbers and adds them to sums of 32 bits.
//!
//! It is written as assembly, so that a kernel which was compiled for AVX2 or AVX-512 alone can hold it.

use std::arch::asm;
use std::arch::x86_64::{__m256i, __m512i};

/// # Safety
/// The CPU must have AVX512-VNNI.
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) unsafe fn multiply_add_512(a: __m512i, b: __m512i, mut sums: __m512i) -> __m512i {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!("vpdpwssd {}, {}, {}", inout(zmm_reg) sums, in(zmm_reg) a, in(zmm_reg) b, options(pure, nomem, nostack, preserves_flags));
    }
    sums
}

/// # Safety
/// The CPU must have AVX-VNNI.
#[inline]
#[target_feature(enable = "avx")]
pub(super) unsafe fn multiply_add_256(a: __m256i, b: __m256i, mut sums: __m256i) -> __m256i {
    // SAFETY: it touches only these registers.
    unsafe {
        asm!("{{vex}} vpdpwssd {}, {}, {}", inout(ymm_reg) sums, in(ymm_reg) a, in(ymm_reg) b, options(pure, nomem, nostack, preserves_flags));
    }
    sums
}
