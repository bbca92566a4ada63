// What `val()` drops: priorities, and children named `__proto__`. The database's export format holds both.
import type { DataSnapshot } from 'firebase-admin/database';
import { join, segmentsOf } from './rtdb-keys.ts';
import { childrenOf, type Leaf, leavesOf } from './rtdb-values.ts';

export const PRIORITY = '.priority';

/** Whether a leaf of the export format is one that `val()` does not show there. */
export const isUnseen = ([path]: Leaf): boolean => /(^|\/)(\.|__proto__(\/|$))/.test(path);

/** A node in the export format, if it has what `val()` drops. The SDK's own `exportVal()` drops `__proto__` too. */
export function exportOf(snapshot: DataSnapshot): unknown {
  let isNeeded = false;
  function exported(node: DataSnapshot): unknown {
    const priority = node.getPriority();
    isNeeded ||= priority !== null || node.key === '__proto__';
    if (priority === null && !node.hasChildren()) return node.val();
    const entries = node.hasChildren()
      ? childrenOf(node).map((child) => [child.key, exported(child)])
      : [['.value', node.val()]];
    return Object.fromEntries(priority === null ? entries : [...entries, [PRIORITY, priority]]);
  }
  const whole = exported(snapshot);
  return isNeeded ? whole : undefined;
}

/** The unseen leaves that go with these places of a record. A node above them loses its priority with its last child. */
export function unseenAt(record: DataSnapshot, places: readonly string[]): Leaf[] {
  const above = places.flatMap((place) => segmentsOf(place).map((_, at, keys) => join(...keys.slice(0, at))));
  const priorities = [...new Set(above)]
    .filter(Boolean)
    .flatMap((place) => [...leavesOf(record.child(place).getPriority(), join(place, PRIORITY))]);
  const within = places.flatMap((place) => [...leavesOf(exportOf(record.child(place)) ?? null, place)]);
  return [...priorities, ...within.filter(isUnseen)];
}
