export type FirestoreConnection = object;
