use clipscope_gpu::{Adapters, GpuError, Listed};

use super::table;

pub(crate) fn gpus(adapters: &Adapters) -> String {
    let chosen = adapters.choose(&[]);
    if chosen == Err(GpuError::NoAdapter) {
        return "No GPU was found. Clipscope needs its Vulkan, Metal or Direct3D 12 driver; CUDA's alone will not do.\n".into();
    }
    let row = |it: Listed| {
        let is_used = chosen.as_ref().is_ok_and(|chosen| chosen.contains(&it));
        let name = if it.is_software() { format!("{}, a software adapter", it.name) } else { it.name };
        let bus = if it.bus.is_empty() { "–".into() } else { it.bus };
        vec![format!("{}  {name}", it.number), bus, if is_used { "yes" } else { "no" }.into()]
    };
    let rows = table(&["--gpus", "PCI bus", "a job on a GPU takes it"], adapters.all().into_iter().map(row));
    rows.trim_start().to_owned() + &chosen.err().map(|error| format!("\n{error}.\n")).unwrap_or_default()
}
