// The Chinese of the alarm desk and accounts.

export default {
};
