//! Keeps the home folder, the user's name and the host's name out of a report, which is meant to be
//! made public.

use std::env;

use regex_lite::Regex;

use super::machine;

const WORD_BOUNDARY: &str = r"\b";

pub struct Scrubber {
    home: Option<Regex>,
    /// The pattern of each private name, and the word that replaces it.
    names: Vec<(Regex, &'static str)>,
}

impl Scrubber {
    pub fn for_this_machine() -> Self {
        let home = env::var("HOME").unwrap_or_default();
        Self::new(&home, &machine::user_names(), &machine::host_name())
    }

    fn new(home: &str, users: &[String], host: &str) -> Self {
        // The full name of the host goes first, or its domain would be left behind.
        let short_host = host.split('.').next().unwrap_or(host);
        let mut replacements = vec![(host, "HOST"), (short_host, "HOST")];
        for user in users {
            replacements.push((user, "USER"));
        }

        let mut names = Vec::new();
        for (name, replacement) in replacements {
            if let Some(pattern) = literal_pattern(WORD_BOUNDARY, name) {
                names.push((pattern, replacement));
            }
        }
        Self {
            home: literal_pattern("", home.trim_end_matches('/')),
            names,
        }
    }

    /// Replaces only the home folder. This suits code, in which the user's name may well be a word
    /// with another meaning.
    pub fn scrub_paths(&self, text: &str) -> String {
        match &self.home {
            Some(home) => home.replace_all(text, "~").into_owned(),
            None => text.to_owned(),
        }
    }

    /// Replaces the home folder, and the names of the user and the host.
    pub fn scrub_prose(&self, text: &str) -> String {
        let mut text = self.scrub_paths(text);
        for (name, replacement) in &self.names {
            text = name.replace_all(&text, *replacement).into_owned();
        }
        text
    }
}

/// Makes a pattern for `literal` that begins with the pattern `prefix` and ends at the end of a
/// word. A literal of at most one byte would match too much, so it gets no pattern.
fn literal_pattern(prefix: &str, literal: &str) -> Option<Regex> {
    if literal.len() <= 1 {
        return None;
    }
    let escaped = regex_lite::escape(literal);
    Regex::new(&format!("{prefix}{escaped}{WORD_BOUNDARY}")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_replaced_as_whole_words_only() {
        let scrubber = Scrubber::new("/home/ci/", &["ci".to_owned()], "rack7.example.org");
        let text =
            "/home/ci/k.cl, /home/city, /scratch/ci/x by ci@rack7 (rack7.example.org): precision";
        assert_eq!(
            scrubber.scrub_prose(text),
            "~/k.cl, /home/city, /scratch/USER/x by USER@HOST (HOST): precision"
        );
    }
}
