//! The first half of a dense step: the outputs, and the masks that route them.

use super::patterns::{Coupling, Region};
use super::plan::find_segment;
use super::{DensePath, bits};
use crate::components::{ComponentTable, StepContext, get_port_bit};
use crate::index::{LocalIndex, iter_ones};
use crate::messaging::{BagHead, Origin};

/// The numbers of masks that are computed together: in a short region, and in any other.
const SHORT_BLOCK_SIZE: usize = 16;
const BLOCK_SIZE: usize = 64;

impl DensePath {
    /// Computes the outputs of the marked components and the masks of all, and returns the number of the former.
    ///
    /// # Errors
    /// If a component sends several messages, or one on an irregular route, this leaves the messages at the front of the
    /// arena, as the general path does. The error is the index from which on no output has been computed.
    pub(super) fn compute_outputs(
        &mut self,
        components: &mut ComponentTable,
        context: &mut StepContext,
    ) -> Result<usize, usize> {
        self.sent_ports.fill(0);
        let (end, further_slots) = match self.call_output_functions(components, context) {
            Ok(count) if self.are_routes_regular() => {
                self.compute_masks();
                return Ok(count);
            }
            Ok(_) => (self.plan.component_count, 0..0),
            Err(sender) => (sender + 1, sender..context.messages.arena.len()),
        };
        let slots = (0..end).filter(|&slot| self.sent_ports[slot] != 0);
        context.messages.arena.retain_slots(slots.chain(further_slots));
        for Origin { sender, route } in context.messages.arena.iter_origins_mut() {
            // A dense array has stored only the offset of the port.
            let (segments, sender) = (&self.plan.segments, sender.0 as usize);
            if segments[find_segment(segments, sender)].1.is_some() {
                *route += components.records[sender].first_route;
            }
        }
        Err(end)
    }

    /// Returns the number of imminent components. The error is the first that has sent several messages.
    fn call_output_functions(
        &mut self,
        components: &mut ComponentTable,
        context: &mut StepContext,
    ) -> Result<usize, usize> {
        let mut count = 0;
        for (segment, array) in &self.plan.segments {
            let get_bits =
                |start| bits::collect_pending(&self.marks, start) & bits::select_range(start, segment.end);
            self.imminent_bits.clear();
            self.imminent_bits.extend((segment.start..segment.end).step_by(64).map(get_bits));
            count += self.imminent_bits.iter().map(|word| word.count_ones() as usize).sum::<usize>();
            if let Some(array) = array.and_then(|array| components.arrays.all[array].as_dense()) {
                array.compute_outputs_in_slots(
                    segment,
                    &self.imminent_bits,
                    &mut self.sent_ports,
                    context,
                )?;
                continue;
            }
            for (start, &word) in (segment.start..).step_by(64).zip(&self.imminent_bits) {
                for slot in iter_ones(word).map(|offset| start + offset) {
                    context.messages.arena.skip_to(slot);
                    components.compute_outputs(&[LocalIndex(slot as u32)], context);
                    let (record, arena) = (&mut components.records[slot], &context.messages.arena);
                    record.bag = BagHead::IDLE;
                    match arena.len() - slot {
                        0 => {}
                        1 => {
                            self.sent_ports[slot] =
                                get_port_bit(arena.get_last_origin().route - record.first_route)
                        }
                        _ => return Err(slot),
                    }
                }
            }
        }
        Ok(count)
    }

    fn are_routes_regular(&self) -> bool {
        self.plan.irregular_ports.iter().all(|(senders, ports)| {
            self.sent_ports[senders.clone()].iter().fold(0, |all, port| all | port) & ports == 0
        })
    }

    /// A block can extend past its region, and the following regions overwrite that part.
    #[inline(never)]
    fn compute_masks(&mut self) {
        let (masks, sent_ports) = (self.masks.as_mut_slice(), self.sent_ports.as_slice());
        for Region { receivers, pattern } in &self.plan.patterns.regions {
            let couplings = self.plan.patterns.couplings[usize::from(*pattern)].as_slice();
            if receivers.len() <= SHORT_BLOCK_SIZE {
                compute_block::<SHORT_BLOCK_SIZE>(masks, receivers.start, couplings, sent_ports);
                continue;
            }
            for start in receivers.clone().step_by(BLOCK_SIZE) {
                compute_block::<BLOCK_SIZE>(masks, start, couplings, sent_ports);
            }
        }
    }
}

/// Computes the masks of `N` receivers from `start` on, whose bit `i` is for `couplings[i]`.
#[inline(always)]
fn compute_block<const N: usize>(masks: &mut [u8], start: usize, couplings: &[Coupling], sent_ports: &[u8]) {
    let mut block = [0_u8; N];
    for Coupling { distance, source_port, .. } in couplings.iter().rev() {
        let sent: &[_; N] = bits::get_block(sent_ports, start.wrapping_add_signed(*distance));
        for index in 0..N {
            block[index] =
                block[index].wrapping_add(block[index]).wrapping_add(u8::from(sent[index] == *source_port));
        }
    }
    masks[start..][..N].copy_from_slice(&block);
}
