//! Settings of the C library's allocator.

/// Makes each large block go back to the system when it is freed.
///
/// Left alone, glibc raises its idea of "large" to the largest block freed so far, and each thread
/// then keeps what it has freed. Laying out one huge paragraph again and again doubled the peak.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub fn return_large_blocks() {
    const LARGE: libc::c_int = 1 << 20;

    // SAFETY: `mallopt` takes no pointer, and holds the allocator's lock while it sets a number.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE);
        // The first call stops this from growing by itself, and its default is too low.
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGE);
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn return_large_blocks() {}
