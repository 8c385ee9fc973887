//! Tells cargo of the folders that are embedded, and the linker how to make the binary load lightly.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The first glibc that can load packed relocations.
const PACKING_GLIBC: (u32, u32) = (2, 36);
const HOT_CODE: &str = "bench/hot-code.txt";

fn main() -> std::io::Result<()> {
    // Cargo follows each embedded file by itself, but would miss one that is added to a folder.
    for path in ["assets/demo", "assets/models", "profiles", "themes"] {
        println!("cargo::rerun-if-changed={path}");
    }
    // Unpacked, they are 1.5 MB that every process reads as it starts.
    let is_for_this_glibc = var("HOST") == var("TARGET") && !links_with_zig();
    if is_for_this_glibc && glibc().is_some_and(|it| it >= PACKING_GLIBC) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    if is_dist() && has_usual_linker() {
        println!("cargo::rerun-if-changed={HOT_CODE}");
        let script = format!("{}/hot-code.ld", var("OUT_DIR"));
        fs::write(&script, hot_code_first(&fs::read_to_string(HOT_CODE)?))?;
        println!("cargo::rustc-link-arg-bins=-T{script}");
    }
    Ok(())
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

/// Cargo gives the name of a custom profile only as a folder: `dist/build/dsh-HASH/out`.
fn is_dist() -> bool {
    Path::new(&var("OUT_DIR")).ancestors().nth(3).is_some_and(|folder| folder.ends_with("dist"))
}

fn glibc() -> Option<(u32, u32)> {
    let said = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    let mut numbers = str::from_utf8(&said).ok()?.trim().strip_prefix("glibc ")?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

/// As a release does, to link against an older glibc than this machine's.
fn links_with_zig() -> bool {
    var("RUSTC_LINKER").contains("zigcc")
}

/// Others, such as mold, refuse the script.
fn has_usual_linker() -> bool {
    var("TARGET") == "x86_64-unknown-linux-gnu"
        && (var("RUSTC_LINKER").is_empty() || links_with_zig())
        && !var("CARGO_ENCODED_RUSTFLAGS").contains("link")
}

/// Linux maps code in 64 KB at a time. The fifth of it that a session runs would bring in most of
/// the rest, if it lay scattered.
fn hot_code_first(list: &str) -> String {
    let sections = |group: &str| {
        let patterns = group.lines().map(|name| format!(".text.{name}* .text.unlikely.{name}*\n"));
        format!("*({})\n", patterns.collect::<String>())
    };
    let groups: String = list.split("\n\n").skip(1).map(sections).collect();
    format!("SECTIONS {{ .text.hot : {{ {groups} }} }} INSERT BEFORE .text;\n")
}
