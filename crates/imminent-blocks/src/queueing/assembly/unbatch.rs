use imminent::prelude::*;
use imminent_config::catalog::BlockType;
use imminent_config::values::Job;

use crate::bag::visit_sorted;
use crate::pending_output::PendingOutput;
use crate::persist::persist_fields;

/// Emits the jobs that a [`Batch`](super::Batch) has combined, in zero time. Any other job is forwarded.
#[derive(Clone, Debug, Default, Ports)]
#[input(input: Job)]
#[output(output: Job)]
#[checkpoint(custom)]
pub struct Unbatch {
    pending: PendingOutput<Job>,
}

impl Unbatch {
    /// Creates the block.
    pub fn new() -> Unbatch {
        Unbatch::default()
    }

    pub(crate) fn block_type() -> BlockType {
        BlockType::new("unbatch", |_| Ok(Unbatch::new())).about(
            "Emits the members of each batch in zero time, with the attributes that they had when they entered it. It opens one level of \
             nested batches, and forwards any other job. Release a resource that the batch holds before this block.",
        )
    }
}

impl Atomic for Unbatch {
    fn time_advance(&self) -> Time {
        self.pending.get_time_advance(false)
    }

    fn output(&self, y: &mut Outputs<Self>) {
        self.pending.send(&y.output);
    }

    fn internal(&mut self) {
        self.pending.remove_sent();
    }

    fn external(&mut self, _: Time, x: &Inputs<Self>) {
        visit_sorted(&x.input, |job| match job.members() {
            [] => self.pending.push(job.clone()),
            members => members.iter().for_each(|it| {
                self.pending.push(it.clone().with_remainder(job.remainder).with_waits_of(job))
            }),
        });
    }
}

persist_fields! {
    impl for Unbatch as "unbatch", version 1;
    fields { pending }
}
