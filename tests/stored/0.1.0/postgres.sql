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
DECLARE
    who bytea;
    change bigint;
    held bigint;
BEGIN
    FOR who, change IN SELECT owner, CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END * count(*) FROM affected GROUP BY 1 LOOP
        UPDATE urlward_counts SET refs = refs + change WHERE part = get_byte(who, 0) % 16;
        UPDATE urlward_owners SET refs = refs + change WHERE owner = who RETURNING refs INTO held;
        IF NOT FOUND THEN
            INSERT INTO urlward_owners VALUES (who, change);
        ELSIF held = 0 THEN
            DELETE FROM urlward_owners WHERE owner = who;
        END IF;
    END LOOP;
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
        room := least(room, per_owner - coalesce((SELECT refs FROM urlward_owners WHERE owner = who), 0));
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
CREATE TABLE public.urlward_owners (
    owner bytea NOT NULL,
    refs bigint NOT NULL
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
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798270189272235	\\x018e0fbb5eb6dbdf64bcfe62582cddb893b489099e80b3b78c1e6a1d39b0803239942dcdef159fa345bacb8760c2b5696a22fa64ec2772215d933cdf6e48fa2d5114f2741e6465bcadceef1a7b56205b6ec7fea786470586398e73c1422a5d9776c3d55a7d75420eec2b71eb6cfe1ac63e336b85674424329d5764d98ef8a3b0dd1a12a9a50673c768eca400c663b95967f3d3ad541839381b82044d222fa9e2595de1b67173accf758cf288ac0e93165638dd46b311b2d78d621f2e297a362cd2d13edcb6314e9e98ef42a4369031ab421e2addfbbd6b5cf6b82caf6da9691124b7e4b5dcd8c9f63df02a38d4e69927cc45e84e73e91c3fb764
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798270189272236	\\x018e0fbb5e70aa6474dfb1d077c45e320610cefbbbb3a4f3b5861d2a8526427f92547b2f141346faf0edd023760e0107d64aba6fbba72af0bc
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798270189272237	\\x018e0fbb5e4b028006b3f056c7b088b3ad4e7a301c7650eb9246533fa9336844d8f481b5f2d6fb275ff810449ed771d4a35db726d8e8f2f0544879b8fe2a981bc9af4c858b9f3f8e985f847a5dc6955147dbb8fd2a7523a73624b20e1039e2ecebb604cd3e8c16ec4851711710ec6678f8c6c3fec09489a911012b0242e7affe45e3e14192ea479a764daac78faf060ccf5689fff4ad51b342d62f844dbbb82ab15cad
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798270189272238	\\x018e0fbb5eca379ad3155a4bfb69939c5cf727d3d3821a682567dfa9e998f9687336033439513900b15a5805f10c573ecdef0f42e2a91cd061a76847aae3829d
\\xf81fe11db962a8cef4ae49362fc82dab	1798270189283404	\\x018e0fbb5e54c587ee94e13cb6a52dc3f0e875b4094fbaf17283bc92e94b3b4bb3511d3c47164263272b7c3aad37d84a17eb30737c1e1b72a982ec5ee3ba4bb088c7c88c187e36ed163fd56bebf0579f8dffb4ec09b6deeb607387836c1fd0e8e7549c386d521953235444027f8ef3ba7ee77617f759d8f82a8b4a8f06302b06abe6e2bb0433035670d3e70e132693400a952fafaf8c1740519522925dd275107bc77841fe02d24b777cd90a4510f03336f2fe242d1bbe1d35ab848b4b77ec0bf9f562575d42561079f77226f8aa309460356da167842257a6c1bf3ca47a5bc9165825b1b82230cf41a644fffe1ecfe8906f94bdc753b0ba74c9c958cca35c2b5b4460e648004653906921dadcc0eda16dcf2d80c12e830f3e7672d229e6d7090120184052cc19d657dee0d8bda5efb970aff7685abf1645bf31bfc4bd22b80ff0f2d4aeff98149bd18c72bac1cf87e14b200256f2fc09f483623c2468f72112e18c6915fb80f098a5492b8cfa1df3b1a9d170766d1155a1c2d31cab180ad25be87cd0544c10fd22e49e2b24bff1bee28af1f7c4f0baea6d5b5575d45aec1ce170
\\xf81fe11db962a8cef4ae49362fc82dab	1798270189283405	\\x018e0fbb5e6c52b067dec25ab4cf4afb26f874f7ac2d9e46a9e68569397124788a526f66bbdf5782733af44801e916c70e98c1a5cb6a539a43cbb41778e408eacf02f09c6b7b8c85c2a066f51a
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798270189272239	\\x018e0fbb5e49a4774aa6638c2e55c802d73f2617475807b1c8d454d9a616f83d2c902697792bd61afe7a1f83f20371001ef30dcf5ad73fa009a83fb89abac80d5ac7dbe9fd2e677085501814b37735aa2270f6341962f5cfff2db1660d99
\\x6a2ccfca1ff2aca945e232a03d6b6b19	1798270189272240	\\x018e0fbb5eb330dd6a2b0da56d57a0911436b9fd2f63f9f57b90854415a83dcbe082b35bfd00f79ae2516c817f535ae2c5989bb1a9c06ced13842bd72e546cabc3dfec81ec48e52302341e563e0c56e52d32b0d483dfe7963f94536661b78003e53c9c012cc070c473da9f48279c6b75c7c406a21e03a8277f9b9b025fe385153989b5b276df9c83688bf439a03b67c9f39aac75db84a7aa34349a71098411fc38703bc9f88347507b4071d6e30e199f8edfb0d2f016eb21551aa7bfafd1e1608f8a3ffc227e6b07f08765ed0d9aea96e25a6762719172c253bff1cc5a54232d6d3100f152b6190e1209fcb8e2906c
\.
COPY public.urlward_facts (name, bytes, at) FROM stdin;
swept_at	\N	2026-12-26 07:29:49.267033+00
keyring	\\x018e0fbb5e48d70f1f40b70f3dad0f3a402606c37461edc1bd79164a2e57365795a80c580df3e56ab79c106c81a8883ec575ea5ae9e2e013752bf8be0c4ea8f831a294c6c1dce7dfd38900cc376b377ddb8aa33bacefef4feb7393da8ea57a20371aac7c0f863b1478cd1f7ac1	\N
\.
COPY public.urlward_journals (journal, owner, head, expires_at) FROM stdin;
\\xf81fe11db962a8cef4ae49362fc82dab	\\xf81fe11db962a8cef4ae49362fc82dab	1798270189283405	2127-03-12 07:29:49.337632+00
\\x6a2ccfca1ff2aca945e232a03d6b6b19	\\xf81fe11db962a8cef4ae49362fc82dab	1798270189272240	2027-01-25 07:29:49.339647+00
\.
COPY public.urlward_owners (owner, refs) FROM stdin;
\\xf81fe11db962a8cef4ae49362fc82dab	3
\.
COPY public.urlward_refs (owner, reference, expires_at, sealed) FROM stdin;
\\xf81fe11db962a8cef4ae49362fc82dab	xmrahpqzxsna	2026-12-26 08:29:49.277676+00	\\x01356b8c660df4dbaabec18dea57731d84a215ed407081687e34c64250150157400fce20a70fa4d79d97b69335198c29afe5bc6f1af13c74cd6c9f951643ea89479209dea27b2775e5e7b32c585ab44e4a8ad77400e99984c3cfccc30be117735a74624fc818d0491d2d1f5c87a31b27baa04437131ff70908d222757747cdb43b7d84b0d2e888c53d894c68f795ec213ee217aee9276da00c1276201628393fbfc9d6
\\xf81fe11db962a8cef4ae49362fc82dab	ohaam6cgbs7g	2026-12-26 08:29:49.329872+00	\\x018e0fbb5e8b3c7a7d777bf1f38bd03b4154cb73929cdce5242c831413815a7a7b9c8cd439384ddf81e1f1939a68bb0209169b1dec17b94fc51e2e394dd4a7441c48de16d9c59364344a3a883e74ef742b6b0ec111d0aa5b2133f4f8b20744055bfeb1132cbe9d0f8097a95198724f7c9fc71af01d04d572c9e44f9e946e8a9c842f541807488a73ffd8cc492f3080aedce2505d907348323c472ab04b12507abfe1fe
\\xf81fe11db962a8cef4ae49362fc82dab	h5uyz5edxihw	2026-12-26 08:29:49.340343+00	\\x018e0fbb5ecaf3971c929b7421eefbde76f0e443b1c17a6c9bdab6d6d6e822a95297bcf342974a6037aea097d070aba7590edd92415935eaf4e1683494674ec13f8c9adefb01b4ad95f9bcb7b53c1257d8a30de94f75d0c2c62b163f8843ba5a603df90e466c9424fd591e717d9564e064a994c1b348ec7ea5e4ec63c011d014d653f92d53e7549bf7aab11bfce47ab7bad4e3d74b8784f0cb97b4122fb86b36a5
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
ALTER TABLE ONLY public.urlward_owners
    ADD CONSTRAINT urlward_owners_pkey PRIMARY KEY (owner);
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
