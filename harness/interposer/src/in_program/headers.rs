//! Checks what the library assumes of an API against the installed C headers.

use std::io::Write;
use std::process::{Command, Output, Stdio};

pub(super) struct Headers {
    prelude: &'static str,
    /// The headers after preprocessing.
    text: String,
}

impl Headers {
    /// Returns `None`, and says that the test is skipped, if `prelude` does not compile.
    pub(super) fn open(prelude: &'static str) -> Option<Headers> {
        let Some(output) = run_compiler("-E", prelude).filter(|it| it.status.success()) else {
            let notice = format!("skipped a test of headers: needs a C compiler and\n{prelude}");
            assert!(std::env::var_os("CI").is_none(), "{notice}");
            // Unlike `eprintln!`, this gets past the test runner's capture.
            std::io::stderr().write_all(notice.as_bytes()).unwrap();
            return None;
        };
        let text = String::from_utf8(output.stdout).unwrap();
        Some(Headers { prelude, text })
    }

    pub(super) fn mention(&self, name: &str) -> bool {
        self.text.contains(name)
    }

    /// Tells whether the headers define the macro `name`.
    pub(super) fn have_macro(&self, name: &str) -> bool {
        let source = format!("{}#ifndef {name}\n#error\n#endif\n", self.prelude);
        run_compiler("-E", &source).is_some_and(|it| it.status.success())
    }

    /// Makes a claim for the size of each parameter of a function.
    pub(super) fn claims_on_parameters(&self, function: &str, sizes: &[usize]) -> Vec<String> {
        let (_, rest) = self.text.split_once(&format!("\n{function}(")).unwrap();
        let (list, _) = rest.split_once(')').unwrap();
        let parameters: Vec<_> = list.split(',').collect();
        assert_eq!(
            parameters.len(),
            sizes.len(),
            "the parameters of {function}"
        );
        let claim = |(parameter, size)| format!("sizeof(struct {{ {parameter}; }}) == {size}");
        parameters.into_iter().zip(sizes).map(claim).collect()
    }

    /// Asserts that each claim is a constant expression in C that is true.
    pub(super) fn assert_all(&self, claims: &[String]) {
        let check = |claims: &[String]| {
            let mut source = self.prelude.to_owned();
            for claim in claims {
                source += &format!("_Static_assert({claim}, \"\");\n");
            }
            run_compiler("-fsyntax-only", &source).unwrap()
        };
        assert!(!check(&["sizeof(char) == 2".into()]).status.success());
        let output = check(claims);
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

fn run_compiler(mode: &str, source: &str) -> Option<Output> {
    let mut compiler = Command::new("cc");
    compiler.args([mode, "-P", "-x", "c", "-"]);
    compiler
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut child = compiler.spawn().ok()?;
    child.stdin.take()?.write_all(source.as_bytes()).ok()?;
    child.wait_with_output().ok()
}
