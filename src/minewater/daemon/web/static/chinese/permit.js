// The Chinese of permit limits.

export default {
};
