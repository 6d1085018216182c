SET check_function_bodies = false;
SELECT pg_catalog.set_config('search_path', '', false);
CREATE FUNCTION public.urlward_append(name bytea, who bytea, after bigint, at bigint, body bytea, replaces boolean, ttl interval) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF after IS NULL THEN
        DELETE FROM urlward_journals WHERE journal = name AND expires_at <= now();
        INSERT INTO urlward_journals VALUES (name, who, at, now() + ttl) ON CONFLICT DO NOTHING;
    ELSE
        UPDATE urlward_journals SET head = at, expires_at = now() + ttl
        WHERE journal = name AND head = after AND expires_at > now();
    END IF;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF replaces AND after IS NOT NULL THEN
        DELETE FROM urlward_entries WHERE journal = name;
    END IF;
    INSERT INTO urlward_entries VALUES (name, at, body);
    RETURN true;
END $$;
CREATE FUNCTION public.urlward_count() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE urlward_counts SET refs = refs + CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END * changed.n
    FROM (SELECT get_byte(owner, 0) % 16 AS part, count(*) AS n FROM affected GROUP BY 1) changed
    WHERE urlward_counts.part = changed.part;
    RETURN NULL;
END $$;
CREATE FUNCTION public.urlward_drop_entries() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM urlward_entries WHERE journal = OLD.journal;
    RETURN NULL;
END $$;
CREATE FUNCTION public.urlward_erase(who bytea) RETURNS void
    LANGUAGE sql
    AS $$
    SELECT pg_advisory_xact_lock(urlward_lock());
    DELETE FROM urlward_refs WHERE owner = who;
    DELETE FROM urlward_journals WHERE owner = who;
$$;
CREATE FUNCTION public.urlward_lock() RETURNS bigint
    LANGUAGE sql STABLE
    AS $$ SELECT 'urlward_refs'::regclass::oid::bigint $$;
CREATE FUNCTION public.urlward_put(who bytea, names text[], bodies bytea[], ttl interval, per_owner bigint, total bigint, alone boolean) RETURNS boolean[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    moment timestamptz;
    renewed text[];
    wanted bigint;
    room bigint;
    evicted bigint;
BEGIN
    IF alone THEN
        PERFORM pg_advisory_xact_lock(urlward_lock());
    ELSE
        PERFORM pg_advisory_xact_lock_shared(urlward_lock());
        PERFORM FROM urlward_counts WHERE part = get_byte(who, 0) % 16 FOR NO KEY UPDATE;
    END IF;
    room := total - (SELECT sum(refs) FROM urlward_counts);
    IF NOT alone AND (cardinality(names) > 64 OR room < 16 * 64) THEN
        RETURN NULL;
    END IF;
    moment := clock_timestamp();
    DELETE FROM urlward_refs WHERE owner = who AND expires_at <= moment;
    WITH done AS (
        UPDATE urlward_refs SET expires_at = moment + ttl, sealed = bodies[array_position(names, reference)]
        WHERE owner = who AND reference = ANY (names) RETURNING reference
    ) SELECT coalesce(array_agg(reference), '{}') INTO renewed FROM done;
    wanted := cardinality(names) - cardinality(renewed);
    IF wanted > 0 THEN
        IF room < wanted THEN
            DELETE FROM urlward_refs WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM urlward_refs WHERE expires_at <= moment ORDER BY expires_at LIMIT wanted + 2048));
            room := total - (SELECT sum(refs) FROM urlward_counts);
        END IF;
        room := least(room, per_owner - (SELECT count(*) FROM urlward_refs WHERE owner = who));
        IF room < wanted THEN
            DELETE FROM urlward_refs WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM urlward_refs WHERE owner = who AND reference <> ALL (names)
                ORDER BY expires_at LIMIT wanted - room));
            GET DIAGNOSTICS evicted = ROW_COUNT;
            room := room + evicted;
        END IF;
        WITH done AS (
            INSERT INTO urlward_refs
            SELECT who, name, moment + ttl, body FROM unnest(names, bodies) AS given (name, body)
            WHERE name <> ALL (renewed) LIMIT greatest(room, 0) RETURNING reference
        ) SELECT renewed || array_agg(reference::text COLLATE "default") INTO renewed FROM done;
    END IF;
    RETURN ARRAY(SELECT name IN (SELECT unnest(renewed)) FROM unnest(names) AS name);
END $$;
CREATE FUNCTION public.urlward_sweep(batch bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    journals bigint;
    refs bigint;
BEGIN
    DELETE FROM urlward_journals WHERE journal = ANY (ARRAY(
        SELECT journal FROM urlward_journals WHERE expires_at <= now() LIMIT batch / 10 FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS journals = ROW_COUNT;
    PERFORM pg_advisory_xact_lock(urlward_lock());
    DELETE FROM urlward_refs WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM urlward_refs WHERE expires_at <= now() ORDER BY expires_at LIMIT batch));
    GET DIAGNOSTICS refs = ROW_COUNT;
    RETURN journals + refs;
END $$;
CREATE TABLE public.urlward_counts (
    part integer NOT NULL,
    refs bigint NOT NULL
)
WITH (fillfactor='10');
CREATE TABLE public.urlward_entries (
    journal bytea NOT NULL,
    "position" bigint NOT NULL,
    sealed bytea NOT NULL
);
ALTER TABLE ONLY public.urlward_entries ALTER COLUMN sealed SET STORAGE EXTERNAL;
CREATE TABLE public.urlward_facts (
    name text NOT NULL,
    bytes bytea,
    at timestamp with time zone
);
CREATE TABLE public.urlward_journals (
    journal bytea NOT NULL,
    owner bytea NOT NULL,
    head bigint NOT NULL,
    expires_at timestamp with time zone NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE public.urlward_refs (
    owner bytea NOT NULL,
    reference text NOT NULL COLLATE pg_catalog."C",
    expires_at timestamp with time zone NOT NULL,
    sealed bytea NOT NULL
);
ALTER TABLE ONLY public.urlward_refs ALTER COLUMN sealed SET STORAGE EXTERNAL;
CREATE TABLE public.urlward_schema (
    version integer NOT NULL
);
COPY public.urlward_counts (part, refs) FROM stdin;
0	0
1	0
2	0
3	0
4	0
5	0
6	0
7	0
9	0
10	0
11	0
12	0
13	0
14	0
15	0
8	3
\.
COPY public.urlward_entries (journal, "position", sealed) FROM stdin;
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798219133092977	\\x018e0fbb5e4df457dc2c1205f0a56e32b34b240a7467256865d6cd7d25ebec0824c7b5e88d2e62d2ea58a8e6972f40e0b33b2c5fc47945d85562522f69101644e8de94a67d87b64b967200a28252d84f8881be53bd10dcb079c56e417d59c3f4a5cd71365c6ab1759965f79bc88771d1f81677f180ca7d87b59fb9f936afa39cee76ca14473e82a9e35b0a8f0e084981942bb57950b171cd1d6a66ec2ba6d82ad16f1d5d23487777dd1bb76078aee772f2cf167bc97d9e344ea3e7f52c72e3c83e557bacb5b986dc0bafe994f599b808d2e40b89b2261769928ebf6975647181986c75dc190d3758b1250b5550861c0410198a8b0572816efa9b
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798219133092978	\\x018e0fbb5e9fae51b8c3403111a060c39c5b66d932529478882013f7bb404ec154b5af8105cd7a528f50aa74c3999267f6a08c6750b1bd9435
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798219133092979	\\x018e0fbb5e68587cbb62a8bd3d8859ff7ab516d6b6388f6ed1ae6e514dcee5ab81f6416ca7ab5947285b259981a2716b48889f39aba9ef0e98029d9d7c5ffebb94ed2ac898e0fb27e378cf5538bad2c40f3281b63492d4fc8c0d42a5a1db309a189d851ef3c9e2718b2d087b58698197c44938e6fa790e13631583bb320cfb9eb003656959a37f669f497f89dc73e5466a6ae090bc83d4eb7d1501e1805b18fa23819d
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798219133092980	\\x018e0fbb5e3c62353414b7ba2ed72a5e201bfe58d27d16598f9eed3fb32d9b36b0eb628721aeb9a3bd8ba371569ee4ecfe91b27fbd99cc529e7f52020b5ee6f8
\\xf81fe11db962a8cef4ae49362fc82dab	1798219133138487	\\x018e0fbb5e724cac6ad08fc2ea96d4d2fcb8d54aea95d914ed29a5773c1e95b9006abd7d48e4e48b8ed6973b644d879384c5607e220e062e49884db907a82918649ce481c8b0fb8f09dcb60735e3710f982b743a21bffbf3a2d0922843bc78d14b0d2391fdc5f38d43243a9e82840a3ca3b7215df31fa2d194e57bb244cec75f81180666759a6cd4c570daca7c417b4609dc92bc480cf170912080b9820bb821c200a1bae025988879a36b39011535b70f984c8243c9d4dacda8fcd77b19dff90fdf011db430df101f5230046a9ba5a641c00536c6614db022f0eb7d01005af26ff0c42b8c4e60aa8edfc76ef55d8e120fb28c19d65966df44b7fed926a8202dfb4188b9cbaa331500df16b9f5356d1680d80d742ae1e3a16068e23028c630d3f78829ec50abf8dc5f4e5c58d213f85e8668c56cac9987a2f99e632718c0b36031b7e09b12a3a059f7ab30045c496fe312d9468074dd36689000516482c76bb52e71f73f3cd3d4211cdbec0e6698e8a8045b8f847ac728b028928d5585087ce1517374d929aa803f0ff753094aa17d6209f9e13fe6993e96f9cb7428e9185222c9
\\xf81fe11db962a8cef4ae49362fc82dab	1798219133138488	\\x018e0fbb5eb5a72a4341efdd0409541dbfea31e4576570d147c451ef00d3aa522ed1b040171c4301023a34f2c04c9dea758ba21ac0f128fcc445242bc1570580747569c40a63e880a7825e26f4
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798219133092981	\\x018e0fbb5ee45ea5e248b9a9cdbbcfef38e5276ca3f374a20a26fd6e796065f1c357f1b376e35ef39abd796a2ea2f785cc398ee98faa37e9eb8abbd20eab236279be0ea8709b96b16e739dbfdd7649a523b5a568ac0a3a8b901c695f6db0
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798219133092982	\\x018e0fbb5e070db98bea6ecca7d0ee926a3b41352a0fbf3625e15c1cab4708307b4e676437989b5cb154166f21474e4513247e080aa854549377f5b823df39268deeff689bed20328ffe77bb9b111420a5a1589ecb23fdf65f93196291597e083bbe7b52c566ed26faeba21dd97cd1cc98d61053d9af2816961d6fdc6d4c1c86e1f9911e16db683707ead0284845a104098c637b334dea9570ff6506731068039fb29a1bc72ce94060cc9acb1d5ce1178a3e3e593a7f148f9bc29cf9282ff92560e67ccd4dead4cad68a771c40a6fea6f0ca64a36430a6b4f184200da32248ac5fc26ea79bbefa4fac9fa22a5e33
\.
COPY public.urlward_facts (name, bytes, at) FROM stdin;
swept_at	\N	2026-12-25 17:18:52.967884+00
keyring	\\x018e0fbb5e7d20b52b05df8e3785230156ac88ecea98a11da310cd735b23f14b7fc47d53aa39bd717d6ed02ee1b0169208d0219290ca08853561aed37424f5813ec25d9fa9f09f251a87a731d1e2f26781dc998055da355cd42b1309a031c25b271ef3e4e84352f0e5f53feb26	\N
\.
COPY public.urlward_journals (journal, owner, head, expires_at) FROM stdin;
\\xf81fe11db962a8cef4ae49362fc82dab	\\xf81fe11db962a8cef4ae49362fc82dab	1798219133138488	2127-03-11 17:18:53.738439+00
\\x6a2ccfca1ff2aca945e232a03d6b6b19	\\xf81fe11db962a8cef4ae49362fc82dab	1798219133092982	2027-01-24 17:18:53.750825+00
\.
COPY public.urlward_refs (owner, reference, expires_at, sealed) FROM stdin;
\\xf81fe11db962a8cef4ae49362fc82dab	xmrahpqzxsna	2026-12-25 18:18:53.116904+00	\\x01356b8c66e6d51bbcde57f69d6c7d965b8918a37f372ad475a8229d06e1d09bae433af0c9c4b8d5ba48563204e5fa31ee40734fc349764f780b9b8e711fe61d13792252c9c7cd0d6f6e03e40911b39f4a8574c12f0d70da8c0d35b237d79c46e5d4195043abbff4bf23e3f1faaabf1c7851828ce3292a22ae04ef06f0fc7a71a74f3995e2f2859cda7414e0b7e4af79b644c0a70ed2a11f160cba8697d73d10d46584
\\xf81fe11db962a8cef4ae49362fc82dab	ohaam6cgbs7g	2026-12-25 18:18:53.674008+00	\\x018e0fbb5e047e37b4f176bdf33bd45040b6da5cfc639b019b625c5405d9d8fa0be8fb88e96026c0e8ab3fb6c9e70a0685ec8d880675fae6952bb92fd06bc76f1a25f56af588c53337b8bbd4c381ddf329460ddddd4815d56b84c311e5b6993c49d54292fb98db7356605bbe3095d536bb09bd74c212a947798e5e1137f97e76b686d2ee366d40d22acf1fc726d6fa912e284bb2e212846ccb7d3c2deec023f91bb887
\\xf81fe11db962a8cef4ae49362fc82dab	h5uyz5edxihw	2026-12-25 18:18:53.757559+00	\\x018e0fbb5ef1bb8896378ba6a9dbeff08b90b55432a0426c07c5f6e26557e74e597ca765196be5b5df328d7f9575a8ba70c97b9a79ac4a8c862e3aa65894568ba03a83f7c7bfea52c8701ce6596c39b2ae92b4613b2d9a162e4b6378fb957aea44ce0bc0327e884f9b45b1d10d7abac53aeeef8a00c5cce67861f454404cda61636ae6dec8beb76ea11ab0e5148fdbabe5cc30489be21aaf1bc890768332cfc591
\.
COPY public.urlward_schema (version) FROM stdin;
1
\.
ALTER TABLE ONLY public.urlward_counts
    ADD CONSTRAINT urlward_counts_pkey PRIMARY KEY (part);
ALTER TABLE ONLY public.urlward_entries
    ADD CONSTRAINT urlward_entries_pkey PRIMARY KEY (journal, "position");
ALTER TABLE ONLY public.urlward_facts
    ADD CONSTRAINT urlward_facts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.urlward_journals
    ADD CONSTRAINT urlward_journals_pkey PRIMARY KEY (journal);
ALTER TABLE ONLY public.urlward_refs
    ADD CONSTRAINT urlward_refs_pkey PRIMARY KEY (owner, reference);
ALTER TABLE ONLY public.urlward_schema
    ADD CONSTRAINT urlward_schema_pkey PRIMARY KEY (version);
CREATE INDEX urlward_journals_by_owner ON public.urlward_journals USING btree (owner);
CREATE INDEX urlward_refs_by_age ON public.urlward_refs USING btree (expires_at);
CREATE INDEX urlward_refs_by_owners_age ON public.urlward_refs USING btree (owner, expires_at);
CREATE TRIGGER added AFTER INSERT ON public.urlward_refs REFERENCING NEW TABLE AS affected FOR EACH STATEMENT EXECUTE FUNCTION public.urlward_count();
CREATE TRIGGER removed AFTER DELETE ON public.urlward_journals FOR EACH ROW EXECUTE FUNCTION public.urlward_drop_entries();
CREATE TRIGGER removed AFTER DELETE ON public.urlward_refs REFERENCING OLD TABLE AS affected FOR EACH STATEMENT EXECUTE FUNCTION public.urlward_count();
