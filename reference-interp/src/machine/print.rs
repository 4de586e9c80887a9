//! Steps that produce text: printf, failed asserts and the trace.

use super::doubt::Held;
use super::mask::Active;
use super::{Fault, Machine, Step};
use crate::integer::signed;
use crate::outcome::Observation;
use crate::printf;
use crate::program::{Access, PrintedValue, Scalar, Slot};
use crate::spirv::Site;

/// The size of a device's printf buffer in OpenCL's full profile. What does not fit is dropped.
const MAX_PRINTED: usize = 1 << 20;
const MAX_TRACE: usize = 100_000;
const MAX_STRING: u64 = 1 << 16;

#[derive(Default)]
pub(crate) struct Transcript {
    pub printed: String,
    /// Each instruction of the traced work-item, with its value.
    pub trace: Vec<(Site, Option<String>)>,
    pub observations: Vec<Observation>,
    pub trace_is_cut: bool,
}

impl Machine<'_, '_> {
    pub(super) fn print(
        &mut self,
        format: Slot,
        arguments: &[PrintedValue],
        active: &Active,
    ) -> Step {
        for lane in active.lanes() {
            if self.is_interval_run() {
                break;
            }
            let format = self.string(format, lane)?;
            let mut values = Vec::new();
            for (argument, takes_string) in arguments.iter().zip(
                printf::strings(&format)
                    .into_iter()
                    .chain(std::iter::repeat(false)),
            ) {
                values.push(match argument.0[..] {
                    [(slot, Scalar::Pointer(_))] if takes_string => {
                        printf::Value::Text(self.string(slot, lane)?)
                    }
                    _ => printf::Value::Numbers(
                        argument
                            .0
                            .iter()
                            .map(|&(slot, scalar)| (self.registers.get(slot, lane), scalar))
                            .collect(),
                    ),
                });
            }
            match printf::format(&format, &values) {
                Ok(text) if self.transcript.printed.len() + text.len() <= MAX_PRINTED => {
                    self.transcript.printed += &text
                }
                Ok(_) => {}
                Err(why) => return self.fail(lane, Fault::Print(why)),
            }
        }
        Ok(())
    }

    fn string(&mut self, address: Slot, lane: usize) -> Step<String> {
        let access = Access {
            address,
            offset: 0,
            size: 1,
            alignment: 1,
            space: None,
            pointer: false,
        };
        let mut bytes = Vec::new();
        for position in 0..MAX_STRING {
            match self
                .resolve(&access, position, 1, false, lane)?
                .map(|spot| self.fetch(spot, false).0 as u8)
            {
                None | Some(0) => break,
                Some(byte) => bytes.push(byte),
            }
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(super) fn assert_failed(
        &mut self,
        text: Slot,
        file: Slot,
        line: Slot,
        active: &Active,
    ) -> Step {
        if self.is_interval_run() {
            return Ok(());
        }
        let lane = active.span.start;
        let (text, file) = (
            self.string(text, lane).unwrap_or_default(),
            self.string(file, lane).unwrap_or_default(),
        );
        self.fail(
            lane,
            Fault::Assert(format!(
                "`{text}` ({file}:{})",
                self.registers.get(line, lane)
            )),
        )
    }

    pub(super) fn observe(&mut self, shown: Option<&PrintedValue>, active: &Active) {
        let lane = self
            .task
            .traced
            .and_then(|item| item.checked_sub(self.geometry.item(0)))
            .map(|lane| lane as usize);
        let Some(lane) = lane.filter(|&lane| lane < self.width && active.mask.contains(lane))
        else {
            return;
        };
        if self.transcript.trace.len() >= MAX_TRACE {
            self.transcript.trace_is_cut = true;
            return;
        }
        let value = shown.map(|shown| {
            let scalars: Vec<_> = shown
                .0
                .iter()
                .map(|&(slot, scalar)| self.show(scalar, self.registers.held(slot, lane)))
                .collect();
            if let [only] = &scalars[..] {
                only.clone()
            } else {
                format!("({})", scalars.join(", "))
            }
        });
        self.transcript.trace.push((self.site, value));
        let scalars = shown
            .iter()
            .flat_map(|shown| &shown.0)
            .map(|&(slot, _)| self.registers.held(slot, lane));
        let bits = scalars
            .map(|(bits, doubt)| doubt.is_none().then_some(bits))
            .collect();
        self.transcript
            .observations
            .push((self.site.0 as usize, bits));
    }

    fn show(&self, scalar: Scalar, (value, doubt): Held) -> String {
        match scalar {
            _ if !doubt.is_none() => "undefined".into(),
            Scalar::Bool => (value != 0).to_string(),
            Scalar::Int(bits) if signed(value, bits) < 0 => {
                format!("{} ({value:#x})", signed(value, bits))
            }
            Scalar::Int(_) => value.to_string(),
            Scalar::Float(format) if format.bits() < 64 => {
                format!("{:?}", format.decode(value) as f32)
            }
            Scalar::Float(format) => format!("{:?}", format.decode(value)),
            Scalar::Pointer(_) if value == 0 => "null".into(),
            Scalar::Pointer(_) => self
                .memory
                .place(value)
                .map_or_else(|| format!("{value:#x}"), |place| place.to_string()),
        }
    }
}
