//! Tells cargo of the folders that are embedded, and the linker to pack its relocations.

use std::env;
use std::process::Command;

/// The first glibc that can load packed relocations.
const PACKING_GLIBC: (u32, u32) = (2, 36);

fn main() {
    for folder in ["assets", "profiles", "themes"] {
        println!("cargo::rerun-if-changed={folder}");
    }
    // Unpacked, they are 1.5 MB that every process reads as it starts.
    if env::var("HOST") == env::var("TARGET") && glibc().is_some_and(|it| it >= PACKING_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}

fn glibc() -> Option<(u32, u32)> {
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    let mut numbers = str::from_utf8(&said).ok()?.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
