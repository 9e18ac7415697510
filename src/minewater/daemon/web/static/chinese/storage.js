// The Chinese of storages.

export default {
};
