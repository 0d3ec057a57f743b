//! The other end of a crew.

use std::collections::HashMap;

use clipscope_model::{CpuProgram, Kind, Program};
use clipscope_quant::Cpu;

use super::message::{self, Verb};
use crate::observer::Observer;

/// It runs programs on the samples that another worker sends it.
#[derive(Default)]
pub struct Helper {
    programs: HashMap<u32, (CpuProgram, Option<Observer>)>,
}

impl Helper {
    /// # Panics
    /// Unless it gets every message that [`Helpers::ask`](super::Helpers::ask) had for it, in order.
    pub fn answer(&mut self, words: &[u32]) -> Vec<u32> {
        let (verb, id, slots, mut body) = message::read(words);
        match (verb, self.programs.get_mut(&id)) {
            (Verb::Forget, _) => drop(self.programs.remove(&id)),
            (Verb::Load, _) => {
                let program = Program::from_bytes(body.next()).expect("the same build wrote it");
                self.programs.insert(id, (CpuProgram::new(program, Cpu::Simd), None));
            }
            (Verb::Run, Some((loaded, _))) => {
                return message::write_values(&match loaded.program().slots()[0].kind {
                    Kind::Codes(_) => loaded.run_codes(body.next(), &slots),
                    Kind::Floats | Kind::Sums { .. } => loaded.run(body.next(), &slots),
                });
            }
            (Verb::Observe, Some((loaded, observer))) => {
                observer.get_or_insert_with(|| Observer::new(&slots)).add(loaded, body.next());
            }
            (Verb::Histograms, Some((_, observer))) => {
                return message::write_histograms(&observer.take().map(Observer::finish).unwrap_or_default());
            }
            (_, None) => panic!("this helper has no such program"),
        }
        Vec::new()
    }
}
