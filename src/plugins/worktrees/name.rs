//! A name for a worktree that the user did not name.

const MOST_WORDS: usize = 3;
const LONGEST_WORD: usize = 14;
const FILLERS: &str = "a all an and are at be by can could do for from i in is it its me my of on \
    or our please so that the this to we with would you your";

/// The first words of the prompt that say something, or else a few random digits.
pub fn suggest(prompt: Option<&str>) -> String {
    let prompt = prompt.unwrap_or_default().to_lowercase();
    // A long run of letters and digits may be a key, which has no place in a branch's name.
    let parts = prompt.split_whitespace().filter(|part| part.len() <= 2 * LONGEST_WORD);
    let says_something = |word: &&str| {
        (2..=LONGEST_WORD).contains(&word.chars().count())
            && !FILLERS.split(' ').any(|filler| filler == *word)
    };
    let words = parts.flat_map(|part| part.split(|it: char| !it.is_alphanumeric()));
    let words: Vec<_> = words.filter(says_something).take(MOST_WORDS).collect();
    if words.is_empty() {
        return format!("task-{:.4}", uuid::Uuid::new_v4().simple().to_string());
    }
    words.join("-")
}
