/* The owner table, which finds a payload once its header's type is lost. */

static address_table owners;

/* Points the header at its payload. Returns false if the table has no room for it. */
static bool attach_payload(const memshift_layout *layout, void *header, void *payload)
{
    store_payload(layout, header, payload);
    if (!(layout->flags & MEMSHIFT_TRACKED))
        return true;
    if (may_be_on_loan(header))
        release_lent_header(header); /* the address's last owner went to libc's free */
    table_outcome outcome =
        table_put(&owners, header, (table_record){.owner = {hide_address(payload), *layout}});
    if (outcome == TABLE_REPLACED)
        die("the header at %p already owns a payload: the last object at this address was "
            "freed without memshift_free or memshift_object_release", header);
    return outcome == TABLE_ADDED;
}

/* The table's answer comes first: a program may scrub a header before it frees it. */
static void *detach_payload(const memshift_layout *layout, void *header)
{
    table_record record;
    if (!(layout->flags & MEMSHIFT_TRACKED))
        return load_payload(layout, header);
    if (table_take(&owners, header, &record))
        return reveal_address(record.owner.hidden_payload);
    void *lent = may_be_on_loan(header) ? take_lent_payload(header) : NULL;
    return lent ? lent : load_payload(layout, header);
}
