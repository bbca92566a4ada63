export type PartitionStore = object;
