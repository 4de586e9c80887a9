typedef uint __attribute__((may_alias)) u32;
typedef ulong __attribute__((may_alias)) u64;

kernel void strided_copy_1(global u32 *dest_6, global u32 *src_7, u64 per_item_8, u64 len_9) {
    u64 round_10;
    bool v24 = (long)0ul < (long)per_item_8;
    if (v24) { round_10 = 0ul; goto v25; } else goto v26;
v25:;
    u64 v33 = get_local_id(0);
    u64 v34 = get_group_id(0);
    u64 v35 = get_local_size(0);
    u64 v36 = get_num_groups(0);
    u64 v37 = v33 + 1ul;
    u64 v38 = v34 * v35;
    u64 v39 = v37 + v38;
    u64 v40 = v35 * v36;
    u64 v41 = round_10 * v40;
    u64 position_11 = v39 + v41;
    bool past_end_12 = (long)position_11 > (long)len_9;
    if (past_end_12) goto v26; else goto v28;
v28:;
    u64 v42 = position_11 - 1ul;
    global u32 *v43 = src_7 + (long)v42;
    global u32 *v44 = dest_6 + (long)v42;
    u32 v45 = *v43;
    *v44 = v45;
    u64 v27 = round_10 + 1ul;
    bool v46 = (long)v27 < (long)per_item_8;
    if (v46) { round_10 = v27; goto v25; } else goto v26;
v26:;
}
