// The parts of Firestore's v1 protocol that the meter and the guard look at.

export interface Time {
  readonly seconds?: string | number;
  readonly nanos?: number;
}

export interface Value {
  readonly integerValue?: string | number;
  readonly doubleValue?: number;
  readonly nullValue?: 'NULL_VALUE';
  readonly mapValue?: { readonly fields?: Fields };
}

export type Fields = Readonly<Record<string, Value>>;

export interface Document {
  readonly name: string;
  readonly fields?: Fields;
  readonly createTime?: Time;
  readonly updateTime?: Time;
}

export interface FieldReference {
  readonly fieldPath: string;
}

export interface FieldTest {
  readonly field: FieldReference;
  readonly op: string;
  readonly value?: Value;
}

export interface WireFilter {
  readonly fieldFilter?: FieldTest;
  readonly unaryFilter?: FieldTest;
  readonly compositeFilter?: { readonly op: 'AND' | 'OR'; readonly filters: readonly WireFilter[] };
}

export interface StructuredQuery {
  readonly from: readonly [{ readonly collectionId?: string; readonly allDescendants?: boolean }];
  readonly select?: { readonly fields: readonly FieldReference[] };
  readonly where?: WireFilter;
  readonly orderBy?: readonly { readonly field: FieldReference; readonly direction?: string }[];
  readonly startAt?: object;
  readonly endAt?: object;
  readonly offset?: number;
  readonly limit?: { readonly value: number };
  readonly findNearest?: object;
}

/** At most one of these is set. */
export interface Consistency {
  readonly transaction?: Uint8Array;
  readonly newTransaction?: object;
  readonly readTime?: Time;
}

export interface GetRequest extends Consistency {
  readonly database: string;
  readonly documents: readonly string[];
  readonly mask?: { readonly fieldPaths: readonly string[] };
}

export interface QueryRequest extends Consistency {
  readonly parent: string;
  readonly structuredQuery: StructuredQuery;
  readonly explainOptions?: object;
}

export interface Aggregation {
  readonly alias: string;
  readonly count?: object;
  readonly sum?: { readonly field: FieldReference };
  readonly avg?: { readonly field: FieldReference };
}

export interface AggregationRequest extends Omit<QueryRequest, 'structuredQuery'> {
  readonly structuredAggregationQuery: {
    readonly structuredQuery: StructuredQuery;
    readonly aggregations: readonly Aggregation[];
  };
}

export interface ListenRequest {
  readonly addTarget: {
    readonly targetId: number;
    readonly documents?: { readonly documents: readonly [string] };
    readonly query?: QueryRequest;
  };
}

/** One message of any stream. */
export interface Reply {
  readonly transaction?: Uint8Array;
  readonly readTime?: Time;
  readonly found?: Document;
  readonly missing?: string;
  readonly document?: Document;
  readonly result?: { readonly aggregateFields: Fields } | string;
  readonly documentChange?: object;
  readonly documentRemove?: object;
}

export interface Write {
  readonly delete?: string;
  readonly update?: Document;
  readonly updateMask?: { readonly fieldPaths?: readonly string[] };
  readonly updateTransforms?: readonly (FieldReference & { setToServerValue?: string; increment?: Value })[];
  readonly currentDocument?: { readonly exists?: boolean; readonly updateTime?: Time };
}

export interface WriteRequest {
  readonly database: string;
  readonly writes: readonly Write[];
  readonly transaction?: Uint8Array;
}

export interface WriteReply {
  readonly writeResults: readonly object[];
  /** From BatchWrite only: the outcome of each write. */
  readonly status?: readonly { readonly code?: number; readonly message?: string }[];
}

export const STATUS = {
  CANCELLED: 1,
  UNKNOWN: 2,
  INVALID_ARGUMENT: 3,
  DEADLINE_EXCEEDED: 4,
  NOT_FOUND: 5,
  ALREADY_EXISTS: 6,
  PERMISSION_DENIED: 7,
  RESOURCE_EXHAUSTED: 8,
  FAILED_PRECONDITION: 9,
  ABORTED: 10,
  INTERNAL: 13,
  UNAVAILABLE: 14,
  UNAUTHENTICATED: 16,
} as const;
