//! On a terminal, findings are not buried under passes.

use std::fs::File;
use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr;

use crate::support::{IDLE, Scratch};

/// All that a command writes to a terminal, without its control sequences.
fn on_terminal(scratch: &Scratch, args: &[&str]) -> String {
    let (mut screen, mut terminal) = (0, 0);
    let size = libc::winsize {
        ws_row: 24,
        ws_col: 200,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    // SAFETY: the pointers outlive the call, and on success nothing else owns the two descriptors.
    let (mut screen, terminal) = unsafe {
        assert_eq!(
            libc::openpty(
                &mut screen,
                &mut terminal,
                ptr::null_mut(),
                ptr::null(),
                &size
            ),
            0
        );
        // These copies are closed in the children of other tests, which would otherwise hold the terminal open.
        (
            File::from_raw_fd(screen).try_clone().unwrap(),
            OwnedFd::from_raw_fd(terminal).try_clone().unwrap(),
        )
    };
    let mut command = scratch.command(args);
    command
        .env("TERM", "xterm")
        .stdout(terminal.try_clone().unwrap())
        .stderr(terminal);
    let mut child = command.spawn().unwrap();
    drop(command);
    let mut bytes = Vec::new();
    // Reading ends with an error when the other side is closed.
    let _ = screen.read_to_end(&mut bytes);
    child.wait().unwrap();
    anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string()
}

#[test]
fn passes_are_counted_and_listed_only_on_request() {
    let scratch = Scratch::bare();
    (0..30).for_each(|number| scratch.write(format!("suite/{number}.toml"), IDLE));
    scratch.write("suite/broken.toml", "[launch]");
    let listed = |text: &str| text.matches("(reference only)").count();

    let quiet = on_terminal(&scratch, &["check", "suite", "--jobs=1"]);
    assert_eq!(listed(&quiet), 0, "{quiet}");
    for part in [
        "invalid-case     suite/broken.toml",
        "30 passed",
        "31 results: 30 pass",
    ] {
        assert!(quiet.contains(part), "no `{part}` in {quiet}");
    }
    assert_eq!(
        listed(&on_terminal(&scratch, &["check", "suite", "--verbose"])),
        30
    );
    assert_eq!(
        listed(&on_terminal(
            &scratch,
            &["check", "suite/1.toml", "suite/2.toml"]
        )),
        2
    );
    assert_eq!(listed(&scratch.line("check suite").stdout), 30);
}
