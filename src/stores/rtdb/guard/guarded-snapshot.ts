import type { DataSnapshot, Reference } from 'firebase-admin/database';
import { facade } from '../../../engine/facade.ts';
import { compareKeys } from '../rtdb-keys.ts';
import { childrenOf, shaped } from '../rtdb-values.ts';
import type { Scope } from './coverage.ts';
import { type Mask, maskAt } from './view.ts';

const HARMLESS = new Set<string>();

function shown(snapshot: DataSnapshot, mask: Mask): [child: DataSnapshot, mask: Mask][] {
  if (mask === 'all') return [];
  return childrenOf(snapshot)
    .map((child): [DataSnapshot, Mask] => [child, mask?.get(child.key as string)])
    .filter(([, below]) => below !== 'all');
}

/** A value has its keys in their own order, whatever the query's. */
const byKey: typeof shown = (snapshot, mask) =>
  shown(snapshot, mask).sort(([a], [b]) => compareKeys(a.key as string, b.key as string));

function visibleValue(snapshot: DataSnapshot, mask: Mask): unknown {
  return mask
    ? shaped(byKey(snapshot, mask).map(([child, below]) => [child.key as string, visibleValue(child, below)]))
    : snapshot.val();
}

export function exported(snapshot: DataSnapshot, mask: Mask): unknown {
  if (!mask) return snapshot.exportVal();
  if (mask === 'all') return null;
  const children = byKey(snapshot, mask).map(([child, below]) => [child.key, exported(child, below)]);
  const priority = snapshot.getPriority();
  return Object.fromEntries(priority === null ? children : [...children, ['.priority', priority]]);
}

/** A snapshot without what `mask` hides. */
export const guardSnapshot = (scope: Scope, snapshot: DataSnapshot, mask: Mask): DataSnapshot =>
  facade(snapshot, new GuardedSnapshot(scope, snapshot, mask), HARMLESS);

class GuardedSnapshot {
  readonly #scope: Scope;
  readonly #snapshot: DataSnapshot;
  readonly #mask: Mask;

  constructor(scope: Scope, snapshot: DataSnapshot, mask: Mask) {
    this.#scope = scope;
    this.#snapshot = snapshot;
    this.#mask = mask;
  }

  get ref(): Reference {
    return this.getRef();
  }

  getRef(): Reference {
    return this.#scope.guard(this.#snapshot.ref);
  }

  val(): unknown {
    return visibleValue(this.#snapshot, this.#mask);
  }

  exportVal(): unknown {
    return exported(this.#snapshot, this.#mask);
  }

  toJSON(): unknown {
    return this.exportVal();
  }

  exists(): boolean {
    return this.#mask !== 'all' && this.#snapshot.exists();
  }

  hasChildren(): boolean {
    return this.#mask !== 'all' && this.#snapshot.hasChildren();
  }

  hasChild(path: string): boolean {
    return this.#snapshot.hasChild(path) && maskAt(this.#mask, path) !== 'all';
  }

  numChildren(): number {
    return this.#mask ? shown(this.#snapshot, this.#mask).length : this.#snapshot.numChildren();
  }

  getPriority(): string | number | null {
    return this.#mask === 'all' ? null : this.#snapshot.getPriority();
  }

  child(path: string): DataSnapshot {
    return guardSnapshot(this.#scope, this.#snapshot.child(path), maskAt(this.#mask, String(path)));
  }

  forEach(action: (child: DataSnapshot) => unknown): boolean {
    return shown(this.#snapshot, this.#mask).some(([child, below]) => action(guardSnapshot(this.#scope, child, below)));
  }
}
