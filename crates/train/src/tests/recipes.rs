use clipscope_experiment::{Recipe, Schedule};
use clipscope_model::{Architecture, Shape};
use clipscope_testkit::assert_close;

use crate::{
    Preset, augment, fresh,
    random::{Purpose, generator},
    recipes::learning_rate,
};

#[test]
fn the_architectures_have_their_published_sizes() {
    use Architecture::*;
    let small = [
        (Lenet, 62_006),
        (Resnet8, 75_290),
        (Resnet20, 269_722),
        (Resnet32, 464_154),
        (Resnet56, 853_018),
        (CifarResnet18, 11_173_962),
    ];
    // These are torchvision's counts.
    let large = [
        (Resnet18, 11_689_512),
        (Resnet50, 25_557_032),
        (Resnet101, 44_549_160),
        (MobilenetV2, 3_504_872),
        (MobilenetV3Small, 2_542_856),
        (MobilenetV3Large, 5_483_032),
    ];
    for (sizes, side, classes) in [(small, 32, 10), (large, 224, 1000)] {
        for (architecture, expected) in sizes {
            let model = fresh::model(architecture, Shape::new(3, side, side), classes, 0).unwrap();
            let trained = model.graph.parameters().filter(|tensor| !tensor.name().contains(".running_"));
            assert_eq!(
                trained.map(|tensor| tensor.values().len()).sum::<usize>(),
                expected,
                "{architecture}"
            );
        }
    }
}

#[test]
fn the_schedules_are_pytorchs() {
    let rates = |schedule: Schedule, warmup: f64| {
        let mut recipe = Recipe::default();
        (recipe.schedule, recipe.warmup, recipe.epochs, recipe.step_epochs, recipe.lr) =
            (schedule, warmup, 10, 4, 1.0);
        [0, 9, 29, 40, 80, 99].map(|step| learning_rate(&recipe, step, 10))
    };
    // The expected rates come from OneCycleLR, CosineAnnealingLR and StepLR.
    for (schedule, warmup, expected) in [
        (Schedule::OneCycle, 0.0, [0.04, 0.25063, 1.0, 0.940298, 0.171034, 4e-06]),
        (Schedule::Cosine, 0.0, [1.0, 0.980147, 0.806454, 0.654508, 0.0954915, 0.00024672]),
        (Schedule::Step, 0.0, [1.0, 1.0, 1.0, 0.1, 0.01, 0.01]),
        (Schedule::Constant, 2.0, [0.05, 0.5, 1.0, 1.0, 1.0, 1.0]),
    ] {
        for (found, expected) in rates(schedule, warmup).into_iter().zip(expected) {
            assert_close(found, expected, 1e-5, schedule);
        }
    }
}

#[test]
fn a_scaled_rate_warms_up_from_the_base_rate_as_goyal_et_al_do() {
    let mut recipe = Recipe::default();
    (recipe.schedule, recipe.lr, recipe.warmup) = (Schedule::Constant, 0.1, 5.0);
    (recipe.workers, recipe.batch, recipe.base_batch) = (256, 32, Some(256));
    for (step, expected) in [(0, 0.1), (25, 1.65), (50, 3.2), (90, 3.2)] {
        assert_close(learning_rate(&recipe, step, 10), expected, 1e-12, step);
    }
    recipe.warmup = 0.0;
    assert_close(learning_rate(&recipe, 0, 10), 3.2, 1e-12, "without warm-up");
}

#[test]
fn the_papers_recipes_follow_the_architecture() {
    let figures = |preset: Preset, architecture| {
        let Recipe { epochs, step_epochs, batch, lr, weight_decay, .. } = preset.recipe(architecture);
        (epochs, step_epochs, batch, lr, weight_decay)
    };
    assert_eq!(figures(Preset::Imagenet, "resnet101"), (80, 30, 512, 0.1, 1e-4));
    assert_eq!(figures(Preset::Imagenet, "mobilenet-v2"), (300, 100, 1024, 0.2, 4e-5));
    assert_eq!(figures(Preset::ImagenetShort, "resnet50"), (15, 5, 256, 1e-4, 1e-4));
    assert_eq!(figures(Preset::ImagenetShort, "mobilenet-v3-small"), (30, 10, 512, 1e-2, 1e-5));
    assert_eq!(figures(Preset::ImagenetLong, "resnet101"), (150, 30, 512, 1e-3, 1e-4));
}

#[test]
fn a_shift_reaches_every_offset_within_an_eighth_and_a_mirror_keeps_each_pixel() {
    let shape = Shape::new(2, 32, 32);
    let image: Vec<f32> =
        (0..shape.pixels()).flat_map(|pixel| [(pixel / 32) as f32, (pixel % 32) as f32]).collect();
    let mut offsets = std::collections::BTreeSet::new();
    for sample in 0..2000 {
        let mut moved = image.clone();
        augment::shift(
            &mut moved,
            shape,
            &[-1.0, -2.0],
            &mut generator(0, Purpose::Augmentation { epoch: 0, sample }),
        );
        let [down, across] = [0, 1].map(|channel| moved[2 * (16 * 32 + 16) + channel] as i32 - 16);
        let black = moved.chunks(2).filter(|pixel| *pixel == [-1.0, -2.0]).count() as i32;
        assert_eq!(black, 1024 - (32 - down.abs()) * (32 - across.abs()));
        offsets.insert([down, across]);
    }
    assert_eq!((offsets.len(), offsets.first(), offsets.last()), (81, Some(&[-4, -4]), Some(&[4, 4])));

    let mut mirrored = image;
    augment::mirror(&mut mirrored, shape);
    assert_eq!(mirrored[64..68], [1.0, 31.0, 1.0, 30.0]);
}
