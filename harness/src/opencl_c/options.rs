//! The build options for the printed C.

/// Leaves out the options that act on source text. They mean nothing to a module, and would change
/// the meaning of the C that is printed from it.
pub fn without_source_options(options: &str) -> String {
    let Some(words) = shlex::split(options) else {
        return options.to_owned();
    };
    let mut kept = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        if word == "-D" || word == "-I" {
            words.next();
            continue;
        }
        let acts_on_source = ["-D", "-I", "-cl-std=", "-cl-single-precision-constant"]
            .iter()
            .any(|start| word.starts_with(start));
        if !acts_on_source {
            kept.push(word);
        }
    }
    kept.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn macros_and_the_language_go_and_the_rest_stays() {
        let options = "-D uint=int -cl-mad-enable -DN='1 + 2' -cl-single-precision-constant -g";
        assert_eq!(without_source_options(options), "-cl-mad-enable -g");
    }
}
