//! What each backend costs, against no sandbox in the same run.

use std::time::{Duration, Instant};

use crate::harness::{Reply, Rig};

const STEPS: u32 = 100;
const ROUNDS: usize = 7;

fn run(backend: &str, mode: &str, steps: u32) -> Duration {
    let rig = Rig::calling((0..steps).map(|_| Reply::bash(":")));
    rig.under(backend, "").outside("git init -q; mkdir ~/.ssh ~/.aws");
    let start = Instant::now();
    assert!(rig.command(&["run", "--sandbox", mode, "go"]).output().unwrap().status.success());
    start.elapsed()
}

#[test]
#[ignore = "a benchmark; needs bubblewrap"]
fn bench_backends() {
    let ways = [
        ("auto", "danger-full-access"),
        ("landlock", "workspace-write"),
        ("bubblewrap", "workspace-write"),
    ];
    let mut best = [[Duration::MAX; 2]; 3];
    for _ in 0..ROUNDS {
        for (best, (backend, mode)) in best.iter_mut().zip(ways) {
            *best =
                [best[0].min(run(backend, mode, 1)), best[1].min(run(backend, mode, STEPS + 1))];
        }
    }
    let costs = best.map(|[one, many]| (one, many.saturating_sub(one) / STEPS));
    for ((backend, mode), (task, step)) in ways.into_iter().zip(costs) {
        let [of_task, of_step] =
            [task.div_duration_f64(costs[0].0), step.div_duration_f64(costs[0].1)];
        println!(
            "{backend} {mode}: one-call task {task:.1?} ({of_task:.2}x), step {step:.1?} ({of_step:.2}x)"
        );
    }
}
