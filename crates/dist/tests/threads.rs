//! The collectives between threads, against sums and lists made in one.

use std::{sync::mpsc, thread};

use clipscope_dist::{Buckets, Feedback, Group, GroupError, Shard, time_all_reduce};
use clipscope_experiment::{BucketSizes, GradientCodes, GradientMethod};

fn each<T: Send>(workers: usize, work: impl Fn(Group) -> T + Sync) -> Vec<T> {
    thread::scope(|scope| {
        let threads: Vec<_> =
            Group::of_threads(workers).into_iter().map(|group| scope.spawn(|| work(group))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn an_all_reduce_of_any_length_gives_every_worker_the_same_sums() {
    let value = |rank: usize, at: usize| ((at * 7 + rank * 13) as f32).sin();
    for workers in [1, 2, 3, 5] {
        for len in [0, 1, 4, 1000, 65_537, 1_500_001] {
            let results = each(workers, |group| {
                let mut values: Vec<f32> = (0..len).map(|at| value(group.shard().rank, at)).collect();
                group.all_reduce(&mut values).unwrap();
                values
            });
            assert!(results.iter().all(|sums| *sums == results[0]), "{workers} workers, {len} values");
            for (at, sum) in results[0].iter().enumerate() {
                assert!((sum - (0..workers).map(|rank| value(rank, at)).sum::<f32>()).abs() < 1e-5);
            }
        }
    }
}

#[test]
fn values_reach_the_workers_that_they_are_for() {
    each(3, |group| {
        let rank = group.shard().rank;
        let leaders = |values: Vec<u8>| if rank == 0 { values } else { Vec::new() };
        assert_eq!(group.scatter(&leaders(vec![0, 0, 1, 1, 2, 2])).unwrap(), [rank as u8; 2]);
        assert_eq!(group.gather(&[rank as u8, 9]).unwrap(), leaders(vec![0, 9, 1, 9, 2, 9]));
        assert_eq!(group.announce(leaders(vec![4, 5])).unwrap(), [4, 5]);
        assert_eq!(group.exchange(&"x".repeat(rank)).unwrap(), ["", "x", "xx"]);
        assert_eq!(group.objections(None::<u8>).unwrap(), []);
        assert_eq!(group.objections((rank == 2).then_some(7)).unwrap(), [(2, 7)]);
        assert_eq!(group.objections((rank == 0).then_some(None::<u8>)).unwrap(), [(0, None)]);
        let row = time_all_reduce(&group, 1001, None).unwrap();
        assert_eq!((row.bytes, row.in_place.wrong, row.out_of_place.wrong), (4004, 0, 0));
    });
}

#[test]
fn a_bucket_is_averaged_while_its_worker_does_something_else() {
    each(2, |group| {
        let (rank, (tell, told)) = (group.shard().rank as f32, mpsc::channel());
        group.start_average(None, move || Ok(vec![rank, 4.0]));
        // The second bucket is fetched only once the first is reduced, and this thread has not asked for either.
        group.start_average(None, move || {
            tell.send(()).map(|()| vec![-rank]).map_err(|error| error.to_string())
        });
        told.recv().unwrap();
        assert_eq!(group.all_gather(&[rank]).unwrap(), [0.0, 1.0]);
        assert_eq!([(); 2].map(|()| group.finish_average().unwrap().values), [vec![0.5, 4.0], vec![-0.5]]);
    });
}

#[test]
fn codes_give_every_worker_one_mean_and_no_step_loses_what_it_rounds_off() {
    let value = |rank: usize, step: usize, at: usize| ((at * 7 + rank * 13 + step * 5) as f32).sin().powi(5);
    let sizes = [(2, 0), (2, 1), (5, 3), (3, 10_000), (2, 600_001)];
    for ((workers, len), bits) in
        sizes.into_iter().flat_map(|size| GradientCodes::WIDTHS.map(|bits| (size, bits)))
    {
        let packing = GradientCodes { bits, method: GradientMethod::Octav }.packing();
        let results = each(workers, |group| {
            let (rank, mut feedback) =
                (group.shard().rank, Some(Feedback { packing, errors: vec![0.0; len] }));
            let means = [0, 1, 2].map(|step| {
                group.start_average(feedback.take(), move || {
                    Ok((0..len).map(|at| value(rank, step, at)).collect())
                });
                let averaged = group.finish_average().unwrap();
                let in_a_ring = 2 * (workers - 1) * len * usize::from(bits.get()) / 8 / workers;
                assert!((in_a_ring..in_a_ring + in_a_ring / 100 + 50).contains(&averaged.coded_bytes));
                feedback = averaged.feedback;
                averaged.values
            });
            (means, feedback.unwrap().errors)
        });
        assert!(results.iter().all(|result| result.0 == results[0].0), "{workers} workers, {len} values");
        for at in 0..len {
            let given: f32 = (0..3 * workers).map(|nth| value(nth / 3, nth % 3, at)).sum();
            let arrived = workers as f32 * results[0].0.iter().map(|mean| mean[at]).sum::<f32>();
            let kept: f32 = results.iter().map(|result| result.1[at]).sum();
            assert!((given - arrived - kept).abs() < 1e-5, "{workers} workers, value {at} of {len}");
            assert!(
                kept.abs() < 16.0 * workers as f32 / f32::from(1u16 << bits.get()),
                "{kept} at {bits} bits"
            );
        }
    }
}

#[test]
fn a_worker_that_leaves_or_fails_ends_the_waits_of_all() {
    let outcomes = each(4, |group| (group.shard().rank != 2).then(|| group.all_reduce(&mut [1.0; 100])));
    assert_eq!(outcomes.into_iter().flatten().collect::<Vec<_>>(), vec![Err(GroupError::Lost); 3]);
    let errors = each(3, |group| {
        let is_leader = group.is_leader();
        group.start_average(None, move || if is_leader { Err("no device".into()) } else { Ok(vec![1.0; 9]) });
        group.finish_average().unwrap_err()
    });
    assert_eq!(errors, [GroupError::Fetch("no device".into()), GroupError::Lost, GroupError::Lost]);
    let codes = Some(GradientCodes { bits: GradientCodes::WIDTHS[1], method: GradientMethod::Max });
    let outcomes = each(3, |group| (!group.is_leader()).then(|| time_all_reduce(&group, 1 << 21, codes)));
    assert_eq!(outcomes, [None, Some(Err(GroupError::Lost)), Some(Err(GroupError::Lost))]);
}

#[test]
fn training_shards_are_padded_and_test_shards_are_not() {
    let order = [6, 5, 4, 3, 2, 1, 0];
    let shards = [0, 1, 2].map(|rank| Shard { rank, workers: 3 });
    let training = shards.map(|shard| shard.training_batches(&order, 2));
    assert_eq!(training, [[vec![6, 5], vec![0]], [vec![4, 3], vec![6]], [vec![2, 1], vec![5]]]);
    assert_eq!(shards[2].training_batches(&[9], 4), [[9]]);
    let test = shards.map(|shard| shard.test_batches(7, 2));
    assert_eq!(test, [vec![vec![0, 1], vec![6]], vec![vec![2, 3]], vec![vec![4, 5]]]);
}

#[test]
fn the_first_bucket_is_small_and_no_item_is_split() {
    let mut buckets = Buckets::new(BucketSizes { first_bucket_bytes: 10, bucket_bytes: 100 });
    let mut closed: Vec<_> =
        [4, 6, 50, 49, 300, 1].into_iter().filter_map(|size| buckets.push(size, size)).collect();
    closed.extend(buckets.close());
    assert_eq!((closed, buckets.close()), (vec![vec![4, 6], vec![50, 49, 300], vec![1]], None));
}
