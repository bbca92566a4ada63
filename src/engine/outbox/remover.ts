import { prepareArchive } from '../../archive/archive-writer.ts';
import type { Policy } from '../../policy/policy.ts';
import type { Pass, Remover } from '../sweeper.ts';
import { createIntake } from './intake.ts';
import { partitionRemover } from './partition-remover.ts';
import type { PolicyOutbox } from './policy-outbox.ts';
import { settleAll } from './settle.ts';

const LARGEST_STEP = 1000;

/**
 * Settles what a crash has left before any more is removed. Otherwise a record that was renewed since could expire
 * and go again, and its old intent would then look as if it had been carried out.
 */
async function settleFirst(outbox: PolicyOutbox): Promise<void> {
  const { view } = outbox;
  await outbox.look();
  while (view.heads().some((head) => head.state === 'moving' && view.isInDoubt(head))) {
    await view.nextChange(100);
    await view.refresh();
  }
  await settleAll(outbox);
}

/** Removes a policy's records into its outbox, while there is room. */
export async function createRemover(outbox: PolicyOutbox, policy: Policy): Promise<Remover> {
  let now = 0;
  const intake = createIntake(outbox, () => now);
  const inner =
    policy.kind === 'field' ? await outbox.store.remover(policy, intake) : partitionRemover(outbox, policy, intake);
  let archiveReady = false;

  async function prepare(): Promise<void> {
    // A process that does not deliver may be on a host with no such folder.
    if (policy.archive && outbox.delivering && !archiveReady) {
      await prepareArchive(policy);
      archiveReady = true;
    }
    await settleFirst(outbox);
  }

  return {
    pass(from): Pass {
      const pass = inner.pass(from);
      let prepared: Promise<void> | undefined;
      return {
        async step({ cutoff, limit }) {
          prepared ??= prepare();
          await prepared;
          const room = await outbox.room();
          if (outbox.archiveFault) throw outbox.archiveFault;
          now = await outbox.core.clock.now();
          const started = performance.now();
          const result = await pass.step({ cutoff, limit: Math.min(limit, room, LARGEST_STEP) });
          return { ...result, took: result.took ?? performance.now() - started };
        },
      };
    },

    async evict(ids, cutoff) {
      await outbox.room();
      now = await outbox.core.clock.now();
      return inner.evict(ids, cutoff);
    },
  };
}
