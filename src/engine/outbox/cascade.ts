import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { scanning } from '../scanning.ts';
import { rest } from '../waiting.ts';
import type { Head, Item } from './entry.ts';
import { createIntake } from './intake.ts';
import type { Link, OutboxStore, Ref } from './outbox-store.ts';
import type { PolicyOutbox } from './policy-outbox.ts';

const PAGE = 300;

const linksOf = (cascade: FieldPolicy['cascade']): readonly Link[] =>
  cascade === 'subcollections' ? [cascade] : (cascade ?? []);

/** The links that lead on from a record. They are looked up afresh, so one taken out of the policy stops at once. */
function linksBelow(policy: FieldPolicy, via: readonly string[]): readonly Link[] {
  let links = linksOf(policy.cascade);
  for (let at = 0; at < via.length; at += 2) {
    links = links.flatMap((link) =>
      link !== 'subcollections' && link.collection === via[at] && link.foreignKey === via[at + 1] ? link.cascade : [],
    );
  }
  return links;
}

async function absent<R extends Ref>(store: OutboxStore, refs: readonly R[]): Promise<R[]> {
  const inUse = await store.exist(refs);
  return refs.filter((_, index) => !inUse[index]);
}

export interface CascadeRun {
  /** Asked before each page. */
  mayGoOn(): Promise<boolean>;
  /** Archives an entry of children and cascades from it, so that the outbox grows by one page a level at most. */
  deliver(head: Head): Promise<void>;
  readonly signal: AbortSignal;
}

export interface Cascaded {
  /** The records that have no child left. */
  readonly finished: readonly Item[];
  readonly error?: ShelflifeError | undefined;
}

function staying({ collection, id }: Ref): ShelflifeError {
  return new ShelflifeError('DELIVERY', `The child ${id} in "${collection}" stays, though its parent has expired.`, {
    hint: 'It is tried again. If it goes on staying, look for a trigger that keeps it, or code that keeps rewriting it.',
  });
}

/**
 * Moves the children of removed records into the outbox. It keeps no place of its own: what is left is found again.
 *
 * A page is found first and its parents' ids are checked after. A new record that takes an id comes before its own
 * children, so if the page holds one of those, the check sees that record.
 */
export async function cascade(
  outbox: PolicyOutbox,
  policy: FieldPolicy,
  items: readonly Item[],
  run: CascadeRun,
): Promise<Cascaded> {
  const { core, store } = outbox;
  const limit = Math.ceil(Math.min(PAGE, policy.rate ?? PAGE));
  // A record can have waited since the policy named another collection. Its id is no key of these children.
  const ours = items.filter(({ via, collection }) => via || store.covers(policy, collection));
  const unfinished = new Set<Ref>();
  let error: ShelflifeError | undefined;
  for (const path of new Set(ours.map(({ via }) => JSON.stringify(via ?? [])))) {
    const via = JSON.parse(path) as string[];
    const parents = ours.filter((item) => JSON.stringify(item.via ?? []) === path);
    for (const link of linksBelow(policy, via)) {
      for await (const page of store.children(link, via.at(-2) ?? policy.collection, parents, limit)) {
        if (!(await run.mayGoOn())) return { finished: [] };
        const gone = new Set(await absent(store, [...new Set(page.children.map(({ parent }) => parent))]));
        const orphans = page.children.filter(({ parent }) => gone.has(parent));
        if (orphans.length === 0) continue;
        const entries: Head[] = [];
        const now = await core.clock.now();
        const intake = createIntake(
          outbox,
          () => now,
          (head) => entries.push(head),
        );
        const moved = await page.move(orphans, intake);
        for (const head of entries) await run.deliver(head);
        // A child that changed under the delete was spared, and may still point at its parent.
        if (moved < orphans.length) for (const { parent } of orphans) unfinished.add(parent);
        if (moved === 0) error ??= staying(orphans[0] as Ref);
        if (policy.rate) await rest((moved / policy.rate) * 1000, run.signal);
      }
    }
  }
  return { finished: items.filter((item) => !unfinished.has(item)), error };
}

/** Read-only: the children, at every level, of the records that are expired at `cutoff`. */
export async function countChildren(
  store: OutboxStore,
  policy: FieldPolicy,
  cutoff: number,
  cap: number,
): Promise<number> {
  let count = 0;
  async function descend(links: readonly Link[], from: string, parents: readonly Ref[]): Promise<void> {
    for (const link of links) {
      for await (const { children } of store.children(link, from, parents, PAGE)) {
        count += children.length;
        if (link !== 'subcollections' && count < cap) await descend(link.cascade, link.collection, children);
        if (count >= cap) return;
      }
    }
  }
  const finder = store.finder(policy);
  const pass = scanning(policy, {
    scan: finder.scan,
    async remove(expired) {
      await descend(linksOf(policy.cascade), policy.collection, expired.map(finder.refOf));
      return [];
    },
  }).pass();
  for (let more = true; more && count < cap; ) ({ more } = await pass.step({ cutoff, limit: PAGE }));
  return count;
}
