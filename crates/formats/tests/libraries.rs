//! Against torchvision, timm and transformers. `cargo xtask test --full` runs this.

use std::{
    borrow::Cow,
    fs,
    ops::Range,
    path::{Path, PathBuf},
};

use clipscope_formats::{Contents, File, read_model, read_tensors};
use clipscope_model::{Program, Shape};
use clipscope_testkit::{needs, programs, relative_error};

struct Saved(Vec<u8>, PathBuf);

impl Contents for Saved {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String> {
        self.0.read(range)
    }

    fn beside(&self, path: &str) -> Option<File> {
        saved(&self.1, path)
    }
}

fn saved(folder: &Path, name: &str) -> Option<File> {
    Some(File::lazy(name, Saved(fs::read(folder.join(name)).ok()?, folder.to_owned())))
}

#[test]
#[ignore = "needs PyTorch"]
fn each_architecture_gives_its_librarys_logits() {
    let Some(mut save) = needs::peer_script("save_architectures.py") else { return };
    let scratch =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("architectures-{}", std::process::id()));
    fs::create_dir_all(&scratch).unwrap();
    assert!(save.arg(&scratch).status().unwrap().success());
    let folders: Vec<PathBuf> = fs::read_dir(&scratch).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(folders.len() > 40);
    for folder in folders {
        let architecture = folder.file_name().unwrap().to_str().unwrap().split('.').next().unwrap();
        let model = read_model(&saved(&folder, "pytorch_model.bin").unwrap(), None).unwrap().runnable();
        if architecture == "refused" {
            assert!(model.is_err(), "{folder:?}");
            continue;
        }
        let (model, shape) = (model.unwrap(), Shape::new(3, 64, 64));
        assert_eq!(model.forms(shape).len() == 1, folder.join("config.json").exists(), "{folder:?}");
        let built = model.build(shape).unwrap();
        assert_eq!(built.architecture.as_deref(), Some(architecture));
        let floats = |name| read_tensors(&saved(&folder, name).unwrap(), None).unwrap()[0].values().to_vec();
        let input = shape.interleave(&floats("input.npy"));
        let logits = programs::logits(&built.network, &Program::float(&built.network), &input);
        let error =
            relative_error(&logits, &floats("output.npy").into_iter().map(f64::from).collect::<Vec<_>>());
        println!("{folder:?}: {error:.1e}");
        // Rounding grows with depth, to 0.0003 in ResNet-152.
        assert!(error < 2e-3, "{folder:?}: {error}");
    }
    fs::remove_dir_all(scratch).unwrap();
}
