import type { DataSnapshot, EventType } from 'firebase-admin/database';
import { childrenOf } from '../rtdb-values.ts';
import { NEVER } from '../rtdb-window.ts';
import { exported } from './guarded-snapshot.ts';
import { type Mask, maskAt, type View } from './view.ts';

/** What a listener sees at one moment. Views are worked out only when they are asked for. */
export interface Moment {
  readonly snapshot: DataSnapshot;
  readonly now: number;
  /** The children that the SDK has reported since the last moment, in its order. Without it, any may have changed. */
  readonly touched: ReadonlyMap<string, Touch> | undefined;
  /** Those that it has reported as moved. */
  readonly moved: ReadonlySet<string>;
  whole(): View;
  child(key: string): View;
}

/** The key before a child, if the SDK has told it. */
export type Touch = string | null | undefined;
export type Emit = (snapshot: DataSnapshot, mask: Mask, previous: Touch) => void;
/** Gives the events of a moment, and when the next deadline is. */
export type Events = (moment: Moment) => { events: Parameters<Emit>[]; until: number };

/** A change to hidden records alone, such as their removal by the worker, is no event. */
export function valueEvents(): Events {
  let last: string | undefined;
  return ({ snapshot, whole }) => {
    const { mask, until } = whole();
    const before = last;
    last = JSON.stringify(exported(snapshot, mask));
    return { events: last === before ? [] : [[snapshot, mask, null]], until };
  };
}

interface Shown extends View {
  readonly snapshot: DataSnapshot;
}

const textOf = ({ snapshot, mask }: Shown): string => JSON.stringify(exported(snapshot, mask));

/** Looks only at the children that were touched or have fallen due, so that a long list stays cheap to follow. */
export function childEvents(type: Exclude<EventType, 'value'>): Events {
  const shown = new Map<string, Shown>();
  let until = NEVER;

  return ({ snapshot, now, touched, moved, child }) => {
    let order: string[] | undefined;
    const inOrder = (): string[] => (order ??= childrenOf(snapshot).map(({ key }) => key as string));
    const keys = new Set(touched?.keys() ?? [...inOrder(), ...shown.keys()]);
    if (until <= now) {
      until = NEVER;
      for (const [key, one] of shown) {
        if (one.until <= now) keys.add(key);
        else until = Math.min(until, one.until);
      }
    }

    const happened: [string, Shown][] = [];
    for (const key of keys) {
      const before = shown.get(key);
      const view = child(key);
      const after =
        view.mask !== 'all' && snapshot.hasChild(key) ? { ...view, snapshot: snapshot.child(key) } : undefined;
      if (after) shown.set(key, after);
      else shown.delete(key);
      until = Math.min(until, after?.until ?? NEVER);
      const isEvent = {
        child_added: () => !before,
        child_removed: () => !after,
        child_changed: () => before && after && textOf(before) !== textOf(after),
        child_moved: () => before && after && moved.has(key),
      };
      const subject = after ?? before;
      if (subject && isEvent[type]()) happened.push([key, subject]);
    }

    let predecessors: Map<string, string | null> | undefined;
    const previousOf = (key: string): Touch => {
      if (type === 'child_removed') return undefined;
      const told = touched?.get(key);
      if (told === null || (told !== undefined && shown.has(told))) return told;
      predecessors ??= new Map(
        inOrder()
          .filter((one) => shown.has(one))
          .map((one, at, all) => [one, all[at - 1] ?? null]),
      );
      return predecessors.get(key) ?? null;
    };
    return { events: happened.map(([key, one]) => [one.snapshot, one.mask, previousOf(key)]), until };
  };
}

/** The view of one child, out of that of its parent. */
export const partOf = ({ mask, until }: View, key: string): View => ({ mask: maskAt(mask, key), until });
