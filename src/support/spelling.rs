//! Guesses what a mistyped name was meant to be.

/// A name without its case and its separators, which people and models write either way.
pub fn folded(name: &str) -> String {
    name.to_lowercase().replace(['-', '_', ' '], "")
}

/// The candidate that is a slip of the keys away from `typed`, if there is one.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = folded(typed);
    let allowed = (wanted.len() / 4).clamp(1, 3);
    (candidates.into_iter())
        .filter(|&candidate| candidate != typed)
        .map(|candidate| (strsim::osa_distance(&wanted, &folded(candidate)), candidate))
        .filter(|&(distance, _)| distance <= allowed)
        .min()
        .map(|(_, candidate)| candidate)
}

/// The end of a message about an unknown name: a guess, or else `advice`.
pub fn guess_or<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
    advice: &str,
) -> String {
    closest(typed, candidates).map_or(advice.to_owned(), |name| format!("did you mean `{name}`?"))
}
