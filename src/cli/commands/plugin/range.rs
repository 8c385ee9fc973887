//! npm's version ranges. A pre-release is chosen only by a range that names it.

use std::ops::Range;

type Version = [u64; 3];

const ANY: Range<Version> = [0; 3]..[u64::MAX; 3];

pub fn newest<'a>(range: &str, versions: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = versions.filter(|version| allows(range, version));
    allowed.max_by_key(|version| (numbers(version), !version.contains('-')))
}

pub fn allows(range: &str, version: &str) -> bool {
    let Some(Ok(at)) = numbers(version).map(Version::try_from) else { return false };
    range.split("||").any(|alternative| {
        let terms = terms(alternative);
        if version.contains('-') {
            return terms
                .iter()
                .any(|(sign, named)| !matches!(*sign, "<" | ">") && *named == version);
        }
        terms.iter().all(|(sign, named)| span(sign, named).is_some_and(|it| it.contains(&at)))
    })
}

/// Each version with the sign before it.
fn terms(alternative: &str) -> Vec<(&str, &str)> {
    if let Some((low, high)) = alternative.split_once(" - ") {
        return vec![(">=", low.trim()), ("<=", high.trim())];
    }
    let (mut terms, mut rest) = (Vec::new(), alternative.trim());
    while !rest.is_empty() {
        let (sign, after) =
            rest.split_at(rest.find(|c| !"<>=^~".contains(c)).unwrap_or(rest.len()));
        let (named, after) = after.trim_start().split_once(' ').unwrap_or((after.trim_start(), ""));
        terms.push((sign, named.trim_start_matches('v')));
        rest = after.trim_start();
    }
    terms
}

/// The numbers before any wildcard, pre-release or build.
fn numbers(version: &str) -> Option<Vec<u64>> {
    let parts = version.split(['-', '+']).next()?.split('.').take(3);
    parts.take_while(|it| !matches!(*it, "x" | "X" | "*" | "")).map(|it| it.parse().ok()).collect()
}

fn span(sign: &str, named: &str) -> Option<Range<Version>> {
    let given = numbers(named)?;
    let low: Version = std::array::from_fn(|at| given.get(at).copied().unwrap_or(0));
    // The first version that differs from this one within its first `count` numbers.
    let past = |count: usize| match count.min(given.len()) {
        0 => ANY.end,
        count => std::array::from_fn(|at| match at + 1 {
            place if place < count => low[at],
            place if place == count => low[at].saturating_add(1),
            _ => 0,
        }),
    };
    Some(match sign {
        "" | "=" => low..past(3),
        "~" | "~>" => low..past(2),
        "^" => low..past(given.iter().position(|it| *it != 0).map_or(3, |at| at + 1)),
        ">=" => low..ANY.end,
        ">" => past(3)..ANY.end,
        "<" => ANY.start..low,
        "<=" => ANY.start..past(3),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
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
}
