//! `quantize --out`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clipscope_engine::{Device, Workbench};
use clipscope_experiment::words::bytes;
use clipscope_formats::ExportOptions;
use clipscope_model::{Runtime, Settings};

use crate::progress::Bar;

/// The target that alone has files with this name's ending.
pub(crate) fn target_of(path: &Path) -> Option<Runtime> {
    let ending = path.extension()?;
    [Runtime::Litert, Runtime::C].into_iter().find(|target| ending.eq_ignore_ascii_case(target.ending()))
}

pub(crate) fn header_of(path: &Path, target: Runtime) -> Option<PathBuf> {
    (target == Runtime::C).then(|| path.with_extension("h"))
}

/// `which` continues the sentence that says so.
pub(crate) async fn save(
    workbench: &mut Workbench,
    device: &mut Device,
    settings: &Settings,
    path: &Path,
    which: &str,
) -> Result<()> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let export =
        workbench.export_as(&stem, device, settings, ExportOptions::default(), &mut Bar::new()).await?;
    let (name, size) = (path.display(), bytes(export.stored_bytes));
    let header = header_of(path, settings.target).zip(export.header);
    header.iter().try_for_each(|(path, text)| clipscope_store::write(path, text.as_bytes()))?;
    clipscope_store::write(path, &export.bytes)?;
    match header.zip(export.ram_bytes) {
        Some(((header, _), ram)) => {
            say!(
                "Saved {name} and {}{which}. It takes about {size} of flash, and {} of RAM.",
                header.display(),
                bytes(ram)
            );
        }
        None => say!("Saved {name} ({size}){which}"),
    }
    if settings.signed_weights && matches!(settings.target, Runtime::Onnx | Runtime::Xnnpack | Runtime::None)
    {
        say!("Check its accuracy in your runtime: 8-bit int8 weights saturate on x86 without VNNI.");
    }
    Ok(())
}
