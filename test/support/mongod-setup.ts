export default function setup() {} // PLACEHOLDER
