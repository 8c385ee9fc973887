//! npm's version ranges.

use nodejs_semver::{Range, Version};

pub fn newest<'a>(range: &str, versions: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let range = parse(range)?;
    let parsed = versions.filter_map(|text| Some((Version::parse(text).ok()?, text)));
    parsed.filter(|(version, _)| range.satisfies(version)).max().map(|(_, text)| text)
}

pub fn allows(range: &str, version: &str) -> bool {
    newest(range, [version].into_iter()).is_some()
}

/// A tag or an address is no range.
fn parse(range: &str) -> Option<Range> {
    Range::parse(if range.trim().is_empty() { "*" } else { range }).ok()
}

#[cfg(test)]
mod tests {
    use crate::support::fuzz::{each_seed, soup};

    #[test]
    fn the_newest_version_in_a_range_is_chosen() {
        let versions =
            ["0.0.3", "0.0.4", "0.2.1", "0.3.0", "1.2.0", "1.2.9", "1.10.0", "2.0.0-rc.1"];
        let cases = [
            ("", "1.10.0"),
            ("*", "1.10.0"),
            ("1.2.0", "1.2.0"),
            ("=v1.2.0", "1.2.0"),
            ("1.2.x", "1.2.9"),
            ("~1.2.0", "1.2.9"),
            ("~1", "1.10.0"),
            ("^1.2.0", "1.10.0"),
            ("^0.2.0", "0.2.1"),
            ("^0.0.3", "0.0.3"),
            ("^0", "0.3.0"),
            (">= 0.2 < 1.2.9", "1.2.0"),
            (">0.2 <1", "0.3.0"),
            ("<=1.2", "1.2.9"),
            ("0.0.3 - 0.2", "0.2.1"),
            ("^3 || ^0.3", "0.3.0"),
            ("^2.0.0-rc.1", "2.0.0-rc.1"),
            ("^2", "none"),
            ("next", "none"),
            ("github:a/b", "none"),
        ];
        for (range, expected) in cases {
            assert_eq!(
                super::newest(range, versions.into_iter()).unwrap_or("none"),
                expected,
                "{range}"
            );
        }
    }

    #[test]
    fn fuzz_the_version_chosen_is_one_that_the_range_allows() {
        let pieces = [
            "^",
            "~",
            ">=",
            "<",
            "=",
            " ",
            " - ",
            "||",
            ".",
            "x",
            "*",
            "0",
            "1",
            "1.2.0",
            "-rc.1",
            "你",
            "9007199254740991",
            "18446744073709551615",
        ];
        each_seed(2000, |rng| {
            let range = soup(rng, &pieces, 6);
            let odd = soup(rng, &pieces, 4);
            let versions = ["0.0.3", "1.2.0", "2.0.0-rc.1", &odd];
            let is_any_allowed = versions.iter().any(|version| super::allows(&range, version));
            match super::newest(&range, versions.into_iter()) {
                Some(chosen) => assert!(super::allows(&range, chosen), "{range}"),
                None => assert!(!is_any_allowed, "{range}"),
            }
        });
    }
}
