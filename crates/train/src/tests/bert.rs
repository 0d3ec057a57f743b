use std::path::Path;

use burn_backend::tensor::Device;
use burn_flex::FlexDevice;
use clipscope_experiment::Qat;
use clipscope_formats::{Bert, read_squad, read_tensors};
use clipscope_quant::Bits;
use clipscope_testkit::{files::repository, needs};

use super::{Twin, assert_near, random};
use crate::{
    Options, Questions,
    feed::{Batch, Feed},
    fine_tuning::add_head,
    kernels::{AdamStep, CpuKernels, Kernels},
    net::{Mode, Net},
};

/// Opens a model, and loads the data's first windows as one batch.
fn open([config, weights, tokenizer]: [&Path; 3], data: &Path, windows: usize) -> (Bert, usize, Batch) {
    let read = |path| clipscope_store::read(path).unwrap();
    let mut model = Bert::read("bert", &read(config), &read(weights), &read(tokenizer)).unwrap();
    add_head(&mut model, 0);
    let mut options = Options::default();
    (options.recipe.epochs, options.test_limit) = (0, Some(windows));
    let split =
        Questions::new("data", None, read_squad(&read(data)).unwrap()).split(&model, &options).unwrap().test;
    let (max_length, mut batches) =
        (split.max_length, Feed(split).in_order(windows, windows, clipscope_dist::Shard::WHOLE));
    (model, max_length, batches.next().unwrap().unwrap())
}

pub(super) fn gelu_and_adam_match_the_twins<K: Kernels>(device: &Device<K::Backend>) {
    fn results<K: Kernels>(device: &Device<K::Backend>) -> Vec<Vec<f32>> {
        let [x, gradient, mean] = [1, 2, 3].map(|seed| random::<K>(&[3, 1, 1, 7001], seed, device));
        let step =
            AdamStep { gradient_scale: 0.5, betas: [0.9, 0.99], rate: 0.1, root_scale: 3.0, kept: 0.95 };
        let mut values = x.clone();
        let [mean, square] = K::adam(&mut values, [mean.clone(), mean.abs()], gradient.clone(), step);
        let results = [
            K::gelu(x.clone() * 2.0),
            K::gelu_backward(gradient, &x),
            K::sum_of_squares(&x),
            values,
            mean,
            square,
        ];
        results.iter().map(|tensor| tensor.to_vec().unwrap()).collect()
    }
    for (nth, (found, expected)) in results::<K>(device).iter().zip(results::<Twin>(&FlexDevice)).enumerate()
    {
        assert_near(found, &expected, 1e-5, nth);
    }
}

#[test]
fn both_operands_of_every_product_are_on_their_grids() {
    let folder = repository("tests/fixtures/tiny-bert");
    let files =
        ["config.json", "model.safetensors", "tokenizer.json"].map(|file| folder.join("bert").join(file));
    let (model, max_length, batch) =
        open(files.each_ref().map(|it| &**it), &folder.join("squad/dev.json"), 3);
    let mut qat = Qat::default();
    qat.settings = qat.settings.with_bits(Bits::FOUR);
    let mut net = Net::<CpuKernels>::of_bert(&model, max_length, Some(&qat), None, &FlexDevice);
    let mut context = Vec::new();
    let pass = net.forward_watched(batch.inputs, Mode::Test, &mut |_, node, operands| {
        if node.name == "layer0.projection" {
            context = operands[0].to_vec().unwrap();
        }
    });
    let quantized = || net.nodes.iter().zip(&pass.clips).filter(|it| !it.1.inputs.is_empty());
    let operands: Vec<_> = quantized()
        .map(|(node, used)| {
            (
                node.input_quantizers[0].grid.bits.get(),
                used.inputs.len(),
                used.weights.as_ref().map(|it| it.len()),
            )
        })
        .collect();
    let (linear, product) = (|rows| (4, 1, Some(rows)), (4, 2, None));
    let layer = [linear(12), linear(12), linear(12), product, product, linear(12), linear(20), linear(12)];
    assert_eq!(operands, [&layer[..], &layer, &[(8, 1, Some(2))]].concat());

    // A sum of products of levels is a whole number of the two steps' product.
    let clips = &quantized().find(|it| it.0.name == "layer0.context").unwrap().1.inputs;
    let unit = clips[0].to_vec().unwrap()[0] / 15.0 * clips[1].to_vec().unwrap()[0] / 7.0;
    assert!(context.iter().all(|sum| (sum / unit - (sum / unit).round()).abs() < 1e-3));
    assert!(context.iter().any(|sum| sum.abs() > 10.0 * unit));
}

#[test]
#[ignore = "needs transformers, and downloads BERT-Base"]
fn bert_bases_hidden_states_are_those_of_transformers() {
    let (Some(fixtures), Some(mut peer)) = (needs::fixtures(), needs::peer_script("bert.py")) else { return };
    let (name, data, scratch) =
        ("google-bert/bert-base-uncased", fixtures.join("data/xquad.en.json"), tempfile::tempdir().unwrap());
    let saved = scratch.path().join("hidden.npy");
    assert!(peer.args(["hidden", name]).args([&data, &saved]).status().unwrap().success());
    let expected = read_tensors(&clipscope_store::read(&saved).unwrap(), None).unwrap().swap_remove(0);

    let hub = clipscope_store::Hub::from_environment(scratch.path());
    let files = ["config.json", "model.safetensors", "tokenizer.json"]
        .map(|file| hub.fetch_any(name, &[file], |_| ()).unwrap());
    let ((model, max_length, batch), mut found) =
        (open(files.each_ref().map(|it| &**it), &data, 1), Vec::new());
    let mut net = Net::<CpuKernels>::of_bert(&model, max_length, None, None, &FlexDevice);
    net.forward_watched(batch.inputs, Mode::Test, &mut |_, node, operands| {
        if node.name == Bert::HEAD {
            found = operands[0].to_vec().unwrap();
        }
    });
    let error = found.iter().zip(expected.values()).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
    println!("{:?} hidden states differ by at most {error}", expected.shape());
    assert!(found.len() == expected.values().len() && found.len() > 100 * 768 && error < 1e-3);
}
