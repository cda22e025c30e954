"""Compares a metadata table, as Hudi's own reader gives it, with the table's files."""

from contextlib import closing

import pyarrow.compute
import pyarrow.parquet


def open_metadata(spark, table):
    """Hudi's reader, which keeps to the files that it first finds."""
    hudi = spark.session._jvm.org.apache.hudi
    hadoop = spark.session._jsc.hadoopConfiguration()
    configuration = hudi.hadoop.fs.HadoopFSUtils.getStorageConfWithCopy(hadoop)
    metadata = hudi.metadata.HoodieBackedTableMetadata(
        hudi.common.engine.HoodieLocalEngineContext(configuration),
        hudi.storage.HoodieStorageUtils.getStorage(str(table.path), configuration),
        hudi.common.config.HoodieMetadataConfig.newBuilder().enable(True).build(),
        str(table.path),
    )
    return closing(metadata)


def check_metadata(spark, table, gone):
    """For a table with the usual columns. `gone` are keys that the record index must not have."""
    hudi = spark.session._jvm.org.apache.hudi
    with open_metadata(spark, table) as metadata:
        _check_files(hudi, metadata, table)
        _check_base_files(hudi, metadata, table)
        _check_keys(hudi, metadata, table, gone)
    _check_partition_stats(spark, table)


def _check_files(hudi, metadata, table):
    listed = {
        table.path / partition / file.getPath().getName(): file.getLength()
        for partition in metadata.getAllPartitionPaths()
        for file in metadata.getAllFilesInPartition(
            hudi.storage.StoragePath(str(table.path / partition))
        )
    }
    assert listed == {file: file.stat().st_size for file in table.data_files()}


def _check_base_files(hudi, metadata, table):
    for partition, path in table.rows(
        "SELECT partition, file_path FROM {t}.files WHERE kind = 'base'"
    ):
        file = pyarrow.parquet.ParquetFile(path)
        name = hudi.common.util.collection.Pair.of(partition, path.rpartition("/")[2])
        [bloom] = metadata.getBloomFilters([name]).values()
        assert (
            bloom.serializeToString().encode()
            == file.metadata.metadata[b"org.apache.hudi.bloomfilter"]
        )
        for column in ("_hoodie_record_key", "id", "ts", "v"):
            values = file.read([column])[column]
            [stats] = metadata.getColumnStats([name], column).values()
            bounds = [stats.getMinValue(), stats.getMaxValue()]
            assert [bound and bound.getValue() for bound in bounds] == [
                *pyarrow.compute.min_max(values).as_py().values()
            ]
            assert (stats.getValueCount(), stats.getNullCount()) == (len(values), values.null_count)


def _check_keys(hudi, metadata, table, gone):
    query = "SELECT _hoodie_record_key, _hoodie_partition_path, _hoodie_file_name FROM {t}"
    stored = {key: (partition, name.split("_")[0]) for key, partition, name in table.rows(query)}
    keys = hudi.common.data.HoodieListData.eager([*stored, *gone])
    located = {
        pair.getKey(): (pair.getValue().getPartitionPath(), pair.getValue().getFileId())
        for pair in metadata.readRecordIndexLocationsWithKeys(keys).collectAsList()
    }
    assert located == stored


def _check_partition_stats(spark, table):
    if not (table.metadata / "partition_stats").exists():
        return
    entries = spark.session.read.format("hudi").load(str(table.metadata))
    ranges = entries.where("type = 6 AND ColumnStatsMetadata.columnName = 'ts'")
    bounds = {
        partition: (least.member2.value, greatest.member2.value)
        for partition, least, greatest in ranges.select(
            *(f"ColumnStatsMetadata.{name}" for name in ("fileName", "minValue", "maxValue"))
        ).collect()
        if least
    }
    query = "SELECT _hoodie_partition_path, min(ts), max(ts) FROM {t} GROUP BY ALL"
    for partition, least, greatest in table.rows(query):
        assert bounds[partition][0] <= least
        assert bounds[partition][1] == greatest
