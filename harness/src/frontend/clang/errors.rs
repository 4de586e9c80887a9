//! Explains why OpenCL C does not compile. The remedy is often found by trying it.

use std::sync::LazyLock;

use regex_lite::Regex;

use super::Clang;
use crate::case::{Code, Macros, Strictness};
use crate::diagnostic::{Diagnostic, Rejection};
use crate::frontend::failure;
use crate::frontend::tool::Failure;
use crate::text::{self, pattern};
use crate::verdict::Verdict;

/// How the names of the built-in functions begin that only some vendor's compiler has.
const VENDOR_PREFIXES: [&str; 5] = ["intel_", "amd_", "arm_", "qcom_", "__builtin_IB_"];

pub fn explain(clang: &Clang, failure: &Failure) -> Rejection {
    let code = clang.code;
    let Some(mut rejection) = failure::errors_in_source(failure, clang.source, &code.folder) else {
        return clang.reject(failure);
    };
    // These are errors only because zediff has asked for more than a driver would.
    if matches!(code.strictness, Strictness::Checked | Strictness::Portable) {
        return rejection;
    }

    if let Some(macros) = &code.macros
        && compiles_with(clang, |code| code.macros = None)
    {
        return lacks_feature(clang, macros, rejection);
    }

    for diagnostic in &mut rejection.diagnostics {
        if let Some(name) = unknown_name(&diagnostic.message)
            && VENDOR_PREFIXES
                .iter()
                .any(|prefix| name.starts_with(prefix))
        {
            let message = format!("{} does not know the built-in `{name}`", clang.tool.name());
            let unsupported = Diagnostic {
                span: diagnostic.span.clone(),
                ..Diagnostic::new(message)
                    .remedy("give the SPIR-V that the vendor's compiler makes")
            };
            return unsupported.with_verdict(Verdict::Unsupported);
        }
        if diagnostic.remedy.is_none() {
            diagnostic.remedy = remedy_for(&diagnostic.message);
        }
    }
    if let Some(option) = standard_that_compiles(clang) {
        let remedy = format!("the source compiles with `{option}`; add that to `compile_options`");
        for diagnostic in &mut rejection.diagnostics {
            diagnostic.remedy = None;
        }
        rejection.diagnostics[0].remedy = Some(remedy);
    }
    rejection
}

fn compiles_with(clang: &Clang, change: impl FnOnce(&mut Code)) -> bool {
    let mut code = clang.code.clone();
    change(&mut code);
    let changed = Clang {
        code: &code,
        ..*clang
    };
    changed.try_each_header(&["-fsyntax-only"]).is_ok()
}

fn standard_that_compiles(clang: &Clang) -> Option<&'static str> {
    let options = ["-cl-std=CL2.0", "-cl-std=CL3.0", "-cl-std=CL1.2"];
    options.into_iter().find(|&option| {
        compiles_with(clang, |code| {
            code.macros = None;
            code.compile_options.push(option.to_owned());
        })
    })
}

/// Rejects a source that compiles only with more features than these `macros` offer.
fn lacks_feature(clang: &Clang, macros: &Macros, mut rejection: Rejection) -> Rejection {
    let every_feature = Macros::with_every_feature(clang.code.standard());
    let mut missing = every_feature
        .offered()
        .filter(|name| !macros.is_defined(name));
    let suffices = |name: &&str| {
        let mut more = macros.clone();
        more.define(name, "1");
        compiles_with(clang, |code| code.macros = Some(more))
    };
    // Each try is a compilation, so the likeliest come first.
    let mut likeliest = ["cl_khr_fp64", "cl_khr_fp16"].into_iter();
    let needed = likeliest
        .find(|name| !macros.is_defined(name) && suffices(name))
        .or_else(|| missing.find(suffices));

    let first = &mut rejection.diagnostics[0];
    let reason = match needed {
        Some("cl_khr_fp64") => "needs f64 (`cl_khr_fp64`), which the device does not offer".into(),
        Some(name) => format!(
            "needs {}, which the device does not offer",
            text::quoted([name])
        ),
        None => "does not compile with this device's macros and features".to_owned(),
    };
    first.message = format!("the source {reason}: {}", first.message);
    first.remedy = None;
    rejection.diagnostics.truncate(1);
    rejection.verdict = Verdict::Unsupported;
    rejection
}

/// Returns the name in an error about something that was never declared.
fn unknown_name(message: &str) -> Option<&str> {
    static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?:undeclared \w+|unknown type name|implicit declaration of function) '(\w+)'")
    });
    Some(UNKNOWN.captures(message)?.get(1)?.as_str())
}

fn remedy_for(message: &str) -> Option<String> {
    if message.contains("file not found") {
        return Some("add its folder with `-I`, which starts from the case's folder".to_owned());
    }
    if message.contains("half") && message.contains("not allowed") {
        return Some("add `#pragma OPENCL EXTENSION cl_khr_fp16 : enable`".to_owned());
    }
    let name = unknown_name(message)?;
    Some(format!(
        "if the host program defines it, add `-D{name}=...` to `compile_options`"
    ))
}
