//! Aligned columns for a command's output.

use unicode_width::UnicodeWidthStr;

use super::text::visible;

/// Cells may hold any text. No rows give no table.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let tame = |row: [String; N]| row.map(|cell| visible(&cell).replace(['\n', '\t'], " "));
    let rows: Vec<_> = [heading.map(str::to_owned)].into_iter().chain(rows).map(tame).collect();
    if rows.len() == 1 {
        return String::new();
    }
    let widths: [usize; N] =
        std::array::from_fn(|at| rows.iter().map(|row| row[at].width()).max().unwrap_or(0));
    let pad =
        |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width + 2 - cell.width());
    let line = |row: &[String; N]| String::from_iter(row.iter().zip(widths).map(pad));
    rows.iter().map(|row| line(row).trim_end().to_owned() + "\n").collect()
}
