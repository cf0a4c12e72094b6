//! A `Cluster` whose ranks are threads that communicate only through byte channels.

use std::sync::mpsc::{Receiver, Sender, channel};

use imminent::dynamic::UntypedCoupled;
use imminent::parts::Cluster;
use imminent::{Error, Settings, Simulation};

struct ChannelCluster {
    index: usize,
    to: Vec<Sender<Vec<u8>>>,
    from: Vec<Receiver<Vec<u8>>>,
}

impl Cluster for ChannelCluster {
    fn rank(&self) -> usize {
        self.index
    }

    fn size(&self) -> usize {
        self.to.len()
    }

    fn exchange(&mut self, buffers: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        self.to.iter().zip(buffers).for_each(|(to, buffer)| to.send(buffer).unwrap());
        self.from.iter().map(|from| from.recv().unwrap()).collect()
    }
}

/// Builds a model on `size` ranks, each from `build(rank)`, and passes rank 0's simulation to `run_root`.
pub fn run_on_ranks<R>(
    size: usize,
    settings: Settings,
    build: impl Fn(usize) -> UntypedCoupled + Sync,
    run_root: impl FnOnce(Simulation) -> R,
) -> Result<R, Error> {
    let mut ranks: Vec<ChannelCluster> =
        (0..size).map(|index| ChannelCluster { index, to: Vec::new(), from: Vec::new() }).collect();
    for (sender, receiver) in (0..size * size).map(|pair| (pair / size, pair % size)) {
        let (to, from) = channel();
        ranks[sender].to.push(to);
        ranks[receiver].from.push(from);
    }
    let join = |rank: ChannelCluster| {
        let index = rank.index;
        Simulation::on_cluster(rank, || Ok(build(index)), "", settings, None)
    };
    std::thread::scope(|scope| {
        for rank in ranks.drain(1..) {
            scope.spawn(|| assert!(!matches!(join(rank), Ok(Some(_)))));
        }
        Ok(run_root(join(ranks.remove(0))?.unwrap()))
    })
}
