import { MINUTE } from '../../policy/duration.ts';
import type { Head, Item } from './entry.ts';
import type { Version } from './outbox-store.ts';
import type { PolicyOutbox } from './policy-outbox.ts';

/** No call to a store is still on its way after this long. */
export const ABANDONED = 10 * MINUTE;

/** What became of the version in an intent, given what is stored now. What cannot be told counts as gone. */
export function fateOf(intended: Version, current: Version | undefined): 'unchanged' | 'updated' | 'gone' {
  if (!current || current.mark !== intended.mark) return 'gone';
  if (current.data === intended.data && current.raw === intended.raw) return 'unchanged';
  return intended.mark === undefined || current.epoch !== intended.epoch ? 'gone' : 'updated';
}

/**
 * Decides an intent whose mover has died, or only seems to have:
 *
 *   mover:   writes the intent ... stalls ....................... deletes, dies
 *   settler:                       sees the record, unchanged
 *
 * Had the settler dropped the intent, the record would be lost. So a record leaves an intent only when the mover's
 * conditional delete can no longer match it. One that is unchanged stays until the next pass has removed it, under
 * the same event id, or until the intent is long abandoned.
 */
export async function settle({ core, store, view }: PolicyOutbox, intent: Head): Promise<void> {
  const items = await view.items(intent);
  if (!items) return;
  const current = await store.read(items);
  const having = (fate: string): Item[] => items.filter((item, index) => fateOf(item, current[index]) === fate);
  const now = await core.clock.now();
  const abandoned = now - intent.at > ABANDONED;
  const open = abandoned ? [] : having('unchanged');
  if (!abandoned && open.length === items.length) return;

  const gone = having('gone').map((item): Item => ({ ...item, uncertain: true }));
  if (gone.length > 0) await view.add(gone, 'ready', now);
  if (open.length > 0) await view.add(open, 'moving', intent.at);
  await view.drop(intent);
}

/** Settles the intents that nobody is seeing to. */
export async function settleAll(outbox: PolicyOutbox): Promise<void> {
  const { view } = outbox;
  for (const head of view.heads()) {
    if (head.state !== 'moving' || !view.isFree(head)) continue;
    view.inHand.add(head.id);
    await settle(outbox, head).finally(() => view.inHand.delete(head.id));
  }
}
