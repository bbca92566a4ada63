import type { NativeTtl } from '../../doctor/inspector.ts';
import { checkNative } from '../../doctor/native-check.ts';
import { follows, standsFor } from '../../doctor/native-meaning.ts';
import type { Core } from '../../engine/core.ts';
import { formatDuration } from '../../policy/duration.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';

// Mongoose goes on building a TTL index from each `expires`, so that records go even where no worker runs.

/** Refuses an `expires` whose index would delete what the policies in force keep, or must hand on as it goes. */
export function checkExpires(modelName: string, expires: FieldPolicy, policies: readonly FieldPolicy[]): void {
  const index: NativeTtl = { ...expires, title: '', removal: '' };
  const followed = policies.filter((policy) => follows(index, policy));
  if (followed.some(({ archive, webhook, cascade }) => !(archive || webhook || cascade))) return;
  const { name } = followed[0] ?? policies.find(({ field }) => field === expires.field) ?? expires;
  throw new ShelflifeError(
    'CONFIG',
    `The \`expires\` on ${modelName}.${expires.field} would have MongoDB delete after ${formatDuration(expires.keep)}, ` +
      `which goes against the policy "${name}".`,
    {
      hint: 'Remove the `expires`, and let the policy say it all. Then `shelflife doctor` shows the index that is left.',
    },
  );
}

/**
 * Mongoose cannot change an index, so one that was built from a shorter `expires` would go on deleting early.
 * Keeping records longer is always harmless and is done here. Keeping them less long is left to `apply`.
 */
export async function lengthenIndexes(core: Core, expires: readonly FieldPolicy[]): Promise<void> {
  const { native } = await core.store.inspector();
  for (const policy of expires) {
    for (const index of (await native?.list(policy.collection)) ?? []) {
      if (standsFor(index, policy) && index.keep < policy.keep) await native?.editor?.retime(index, policy.keep);
    }
  }
}

/** Reports, as the shelf's `failure` event or else as a process warning, a TTL index that goes against a policy. */
export async function reportIndexes(core: Core, collection: string): Promise<void> {
  // A store's first call opens its client. That must happen now: a short program may have closed it in a moment.
  await core.store.now();
  for (const policy of core.covering(collection)) {
    const trouble = await checkNative(core, policy, { readOnly: true });
    if (!trouble || trouble.code === 'CLOSED') continue;
    const error = new ShelflifeError(trouble.code, trouble.message, { hint: trouble.hint });
    core.events.emit('failure', { policy: policy.name, error, retrying: false });
  }
}
