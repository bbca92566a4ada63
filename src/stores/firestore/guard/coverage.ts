import type { Core } from '../../../engine/core.ts';
import type { Candidate } from '../../../engine/scanning.ts';
import type { FieldPolicy, Policy } from '../../../policy/policy.ts';
import type { Instance } from '../firestore-channel.ts';
import { deadlineOfCandidate, decidingFields, judge } from '../firestore-expiry.ts';
import { groupIdOf, isGroup, pathOf } from '../firestore-paths.ts';
import type { Document, Fields, QueryRequest } from '../firestore-wire.ts';
import { fieldAt, type Path } from './wire-fields.ts';

/** A full name without `projects/P/databases/D/documents`. */
export const relativeName = (name: string): string => name.split('/').slice(5).join('/');

export const decidingPaths = (policies: readonly FieldPolicy[]): Path[] =>
  policies.flatMap(decidingFields).map((field) => field.split('.'));

/** Which of the policies in force cover a document or a query, and what they make of a document on the wire. */
export class Coverage {
  readonly core: Core;
  /** The unguarded instance. */
  readonly instance: Instance;
  #known: readonly Policy[] | undefined;
  #byGroupId = new Map<string, FieldPolicy[]>();

  constructor(core: Core, instance: Instance) {
    this.core = core;
    this.instance = instance;
  }

  ofDocument(name: string): readonly FieldPolicy[] {
    return this.ofCollection(name.slice(0, name.lastIndexOf('/')));
  }

  ofCollection(name: string): readonly FieldPolicy[] {
    const path = relativeName(name);
    return this.#named(groupIdOf(path)).filter(({ collection }) => isGroup(collection) || pathOf(collection) === path);
  }

  /** A query with no collection id is `recursiveDelete`'s own listing, which must reach expired documents too. */
  ofQuery({ parent, structuredQuery: { from } }: QueryRequest): readonly FieldPolicy[] {
    const [{ collectionId, allDescendants }] = from;
    if (collectionId === undefined) return [];
    return allDescendants ? this.#named(collectionId) : this.ofCollection(`${parent}/${collectionId}`);
  }

  judge(policy: FieldPolicy, fields: Fields | undefined): Candidate {
    return judge(policy, (field) => {
      const value = fieldAt(fields, field.split('.'));
      return value && this.instance._serializer.decodeValue(value);
    });
  }

  deadlineBy(policy: FieldPolicy, { fields }: Document): number {
    return deadlineOfCandidate(policy, this.judge(policy, fields));
  }

  /** The earliest by any policy. Infinity for a document that will not expire. */
  deadline(document: Document): number {
    return Math.min(...this.ofDocument(document.name).map((policy) => this.deadlineBy(policy, document)));
  }

  /** The first policy by which the document is expired. */
  expiredBy(document: Document, now: number): FieldPolicy | undefined {
    return this.ofDocument(document.name).find((policy) => this.deadlineBy(policy, document) <= now);
  }

  #named(groupId: string): readonly FieldPolicy[] {
    if (this.#known !== this.core.policies()) {
      this.#known = this.core.policies();
      this.#byGroupId = new Map();
      for (const policy of this.#known) {
        if (policy.kind !== 'field') continue;
        const id = groupIdOf(policy.collection);
        this.#byGroupId.set(id, [...(this.#byGroupId.get(id) ?? []), policy]);
      }
    }
    return this.#byGroupId.get(groupId) ?? [];
  }
}
