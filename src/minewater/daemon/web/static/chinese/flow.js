// The Chinese of flow outlooks.

export default {
};
