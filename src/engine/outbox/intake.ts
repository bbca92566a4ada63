import { hash, randomBytes } from 'node:crypto';
import { type Head, type Item, toEntry } from './entry.ts';
import type { Intake, Ref, Taken } from './outbox-store.ts';
import type { PolicyOutbox } from './policy-outbox.ts';

/** A store that takes children in their parent's transaction names the parent by the record that it made. */
const packed = new WeakMap<Ref, Item>();

function toItem(policy: string, record: Taken, removedAt: number, salt: string): Item {
  const { collection, id, key, data, raw, mark, epoch, cause } = record;
  const name = (because: string | number): string =>
    `evt_${hash('sha256', JSON.stringify([policy, collection, key, mark, because, salt]) + data).slice(0, 32)}`;
  const version = { collection, id, key, mark, epoch, raw, data };
  if ('deadline' in cause) return { eventId: name(cause.deadline), ...version, deadline: cause.deadline, removedAt };
  const parent = packed.get(cause.parent) ?? (cause.parent as Item);
  const root = parent.root ?? { eventId: parent.eventId, collection: parent.collection, id: parent.id };
  const link = cause.link === 'subcollections' ? ['', ''] : [cause.link.collection, cause.link.foreignKey];
  const via = [...(parent.via ?? []), ...link];
  const under = parent.root && parent.eventId;
  return { eventId: name(root.eventId), ...version, deadline: parent.deadline, removedAt, root, via, under };
}

/** `arrived` hears of each entry that is ready, before any courier does. */
export function createIntake(outbox: PolicyOutbox, now: () => number, arrived?: (head: Head) => void): Intake {
  const { name, view } = outbox;
  return {
    policy: name,

    pack(records) {
      const salt = randomBytes(9).toString('base64');
      const items = records.map((record) => {
        const item = toItem(name, record, now(), salt);
        if (record.isParent) packed.set(record, item);
        return item;
      });
      return toEntry(items, 'ready', now(), outbox.holder());
    },

    committed(entry) {
      const head = view.note(entry);
      arrived?.(head);
    },

    async intend(records, remove) {
      // Two intents can hold one version, so here an event's id comes from that version alone.
      const items = records.map((record) => toItem(name, record, now(), ''));
      const entry = toEntry(items, 'moving', now(), view.self);
      view.inHand.add(entry.id);
      try {
        const intent = await view.put(entry);
        const outcomes = await remove();
        const holder = outbox.holder();
        const whole = outcomes.every((outcome) => outcome === 'removed');
        let ready = whole ? await view.change(intent, { state: 'ready', holder }) : undefined;
        if (!ready) {
          const gone = items.flatMap((item, index): Item[] => {
            if (outcomes[index] === 'kept') return [];
            return [outcomes[index] === 'unsure' ? { ...item, uncertain: true } : item];
          });
          if (gone.length > 0) ready = await view.put(toEntry(gone, 'ready', now(), holder));
          await view.drop(intent);
        }
        if (ready) arrived?.(ready);
        return outcomes;
      } finally {
        view.inHand.delete(entry.id);
        view.wake();
      }
    },
  };
}
