//! On a terminal, findings are not buried under passes.

use std::fs::File;
use std::io::Read;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr;

use crate::support::{Scratch, assert_contains};

/// A pseudo-terminal.
struct Terminal {
    /// The end from which the test reads what is shown.
    screen: File,
    /// The end that a program writes to.
    device: OwnedFd,
}

impl Terminal {
    fn open() -> Self {
        let size = libc::winsize {
            ws_row: 24,
            ws_col: 200,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let mut screen = 0;
        let mut device = 0;
        // SAFETY: the pointers outlive the call, and the name and the settings may be null.
        let status = unsafe {
            libc::openpty(
                &mut screen,
                &mut device,
                ptr::null_mut(),
                ptr::null(),
                &size,
            )
        };
        assert_eq!(status, 0);
        // SAFETY: `openpty` succeeded, so the descriptor is open and nothing else owns it.
        let screen = unsafe { File::from_raw_fd(screen) };
        // SAFETY: `openpty` succeeded, so the descriptor is open and nothing else owns it.
        let device = unsafe { OwnedFd::from_raw_fd(device) };

        // Unlike the originals, the copies are closed on `exec`. The children of other tests would
        // otherwise hold the terminal open.
        Self {
            screen: screen.try_clone().unwrap(),
            device: device.try_clone().unwrap(),
        }
    }
}

/// Returns all that zediff writes to a terminal, without its control sequences.
fn run_on_terminal(scratch: &Scratch, args: &[&str]) -> String {
    let Terminal { mut screen, device } = Terminal::open();
    let mut command = scratch.command(args);
    command
        .env("TERM", "xterm")
        .stdout(device.try_clone().unwrap())
        .stderr(device);
    let mut child = command.spawn().unwrap();
    // The command holds the terminal open too.
    drop(command);

    let mut bytes = Vec::new();
    // Reading ends with an error when the other side is closed.
    let _ = screen.read_to_end(&mut bytes);
    child.wait().unwrap();
    anstream::adapter::strip_str(&String::from_utf8_lossy(&bytes)).to_string()
}

#[test]
fn passes_are_counted_and_listed_only_on_request() {
    let scratch = Scratch::without_tools();
    scratch.write_idle_suite(30);
    scratch.write("suite/broken.toml", "[launch]");
    let listed_passes = |text: &str| text.matches("(reference only)").count();

    let quiet = run_on_terminal(&scratch, &["check", "suite", "--jobs=1"]);
    assert_eq!(listed_passes(&quiet), 0, "{quiet}");
    assert_contains(&quiet, "invalid-case     suite/broken.toml");
    assert_contains(&quiet, "30 passed");
    assert_contains(&quiet, "31 results: 30 pass");

    let verbose = run_on_terminal(&scratch, &["check", "suite", "--verbose"]);
    assert_eq!(listed_passes(&verbose), 30);

    let named = run_on_terminal(&scratch, &["check", "suite/1.toml", "suite/2.toml"]);
    assert_eq!(listed_passes(&named), 2);

    let piped = scratch.run_line("check suite").stdout;
    assert_eq!(listed_passes(&piped), 30);
}
