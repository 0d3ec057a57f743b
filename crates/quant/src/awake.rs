//! Sharing many short pieces of work among threads that do not sleep between them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

/// A thread that has had no work for this long may sleep. So none waits for ever on work that it is holding up itself.
const PATIENCE: Duration = Duration::from_millis(1);

/// Takes up any work of the pool, for as long as someone else holds the token.
fn help_while_held(token: &Arc<()>) {
    let mut last_work = Instant::now();
    while Arc::strong_count(token) > 1 && last_work.elapsed() < PATIENCE {
        match rayon::yield_now() {
            Some(rayon::Yield::Executed) => last_work = Instant::now(),
            _ => std::hint::spin_loop(),
        }
    }
}

pub(crate) fn with_helpers<R: Send>(helpers: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::scope(|_| {
        let (tokens, own) =
            (Vec::from_iter((0..helpers).map(|_| Arc::new(()))), rayon::current_thread_index());
        for token in tokens.iter().map(Arc::clone) {
            rayon::spawn(move || {
                if rayon::current_thread_index() != own {
                    help_while_held(&token);
                }
            });
        }
        work()
    })
}

pub(crate) fn change_each<T: Send>(items: &mut [T], work: impl Fn(&mut T) + Sync) {
    let (Some((first, others)), token) = (items.split_first_mut(), Arc::new(())) else { return };
    rayon::scope(|scope| {
        for item in others {
            let (work, token) = (&work, token.clone());
            scope.spawn(move |_| {
                work(item);
                drop(token);
            });
        }
        work(first);
        help_while_held(&token);
    });
}
